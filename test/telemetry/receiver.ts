import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const plain = (value) =>
  value.arrayValue
    ? (value.arrayValue.values ?? []).map(plain)
    : "intValue" in value
      ? Number(value.intValue)
      : Object.values(value)[0];
const attributesOf = ({ attributes = [] }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)]));

/** An OTLP/HTTP collector on loopback, which keeps what it is sent. */
export async function startReceiver() {
  const bodies = [];
  const server = createServer(async (request, response) => {
    bodies.push(JSON.parse(await text(request)));
    response.writeHead(200, { "content-type": "application/json" }).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const spans = () =>
    bodies
      .flatMap((body) => body.resourceSpans ?? [])
      .flatMap((resource) => resource.scopeSpans.flatMap((scope) => scope.spans))
      .map((span) => ({ ...span, attributes: attributesOf(span) }));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    spans,
    named: (name) => spans().filter((span) => span.name.startsWith(name)),
    parentOf: (span) => spans().find(({ spanId }) => spanId === span.parentSpanId),
    /** The points of a metric in the last export that had it. */
    points(name) {
      const metric = bodies
        .flatMap((body) => body.resourceMetrics ?? [])
        .flatMap((resource) => resource.scopeMetrics.flatMap((scope) => scope.metrics))
        .findLast((one) => one.name === name);
      const { dataPoints = [] } = metric?.gauge ?? metric?.sum ?? metric?.histogram ?? {};
      return dataPoints.map((point) => ({
        ...attributesOf(point),
        ...("sum" in point && { sum: point.sum }),
        value: Number(point.count ?? point.asDouble ?? point.asInt),
      }));
    },
    raw: () => JSON.stringify(bodies),
    clear: () => bodies.splice(0),
    close() {
      server.closeAllConnections();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}
