/** Writes the few protobuf messages of an ONNX model. Field numbers are those of onnx.proto. */

export const ELEMENT = { float: 1, int8: 3, int64: 7 } as const;
type Element = (typeof ELEMENT)[keyof typeof ELEMENT];
const ATTRIBUTE_FLOAT = 1;
const ATTRIBUTE_INT = 2;
const RUNTIME_DOMAIN = "com.microsoft";

function varint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = value;
  for (; rest > 127; rest = Math.floor(rest / 128)) bytes.push((rest % 128) | 128);
  return Buffer.from([...bytes, rest]);
}

const integer = (field: number, value: number): Buffer => Buffer.concat([varint(field << 3), varint(value)]);
const float = (field: number, value: number): Buffer =>
  Buffer.concat([varint((field << 3) | 5), new Uint8Array(Float32Array.of(value).buffer)]);

function nested(field: number, ...parts: Uint8Array[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return Buffer.concat([varint((field << 3) | 2), varint(length), ...parts]);
}

const text = (field: number, value: string): Buffer => nested(field, Buffer.from(value));

function attribute(name: string, value: number): Buffer {
  const typed = Number.isInteger(value)
    ? [integer(3, value), integer(20, ATTRIBUTE_INT)]
    : [float(2, value), integer(20, ATTRIBUTE_FLOAT)];
  return nested(5, text(1, name), ...typed);
}

/** Each call adds to the graph and returns the name of the value that it made. */
export function createOnnxGraph() {
  const parts: Buffer[] = [];
  const add = (write: (name: string) => Buffer, name = `v${parts.length}`): string => {
    parts.push(write(name));
    return name;
  };
  const port = (field: number, name: string, element: Element) =>
    add(() => nested(field, text(1, name), nested(2, nested(1, integer(1, element)))), name);

  /** `runtime:` before an operator's name marks one of ONNX Runtime's own. */
  function node(operator: string, inputs: string[], attributes: Record<string, number> = {}, output?: string): string {
    const [, own, type = ""] = /^(runtime:)?(.*)$/.exec(operator) ?? [];
    const rest = [text(4, type), ...Object.entries(attributes).map(([key, value]) => attribute(key, value))];
    if (own) rest.push(text(7, RUNTIME_DOMAIN));
    return add((name) => nested(1, ...inputs.map((input) => text(1, input)), text(2, name), ...rest), output);
  }

  return {
    node,
    input: (name: string, element: Element) => port(11, name, element),
    output: (name: string, value: string) => port(12, node("Identity", [value], {}, name), ELEMENT.float),
    constant(element: Element, shape: number[], data: ArrayBufferView): string {
      const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
      const dimensions = shape.map((size) => integer(1, size));
      return add((name) => nested(5, ...dimensions, integer(2, element), text(8, name), nested(9, bytes)));
    },
    toModel: (): Buffer =>
      Buffer.concat([
        integer(1, 8),
        nested(7, text(2, "model"), ...parts),
        nested(8, integer(2, 17)),
        nested(8, text(1, RUNTIME_DOMAIN), integer(2, 1)),
      ]),
  };
}
