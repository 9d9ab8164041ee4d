import { z } from "zod";
import { createOnnxGraph, ELEMENT } from "./onnx-writer.js";

/** The models that can be converted: BERT with one score on top, as the MS MARCO cross-encoders are. */
export const bertConfigSchema = z.object({
  architectures: z.tuple([z.literal("BertForSequenceClassification")]),
  hidden_act: z.literal("gelu"),
  num_hidden_layers: z.int(),
  num_attention_heads: z.int(),
  layer_norm_eps: z.number(),
});

const entrySchema = z.object({
  dtype: z.literal("F32"),
  shape: z.array(z.int()),
  data_offsets: z.tuple([z.int(), z.int()]),
});

/** A safetensors file is the length of a JSON index, the index, then the tensors' bytes. */
function readSafetensors(file: Buffer): (name: string) => { shape: number[]; values: Float32Array } {
  const start = 8 + Number(file.readBigUInt64LE(0));
  const index = z.record(z.string(), z.unknown()).parse(JSON.parse(file.toString("utf8", 8, start)));
  return (name) => {
    const { shape, data_offsets: offsets } = entrySchema.parse(index[name]);
    return {
      shape,
      values: new Float32Array(new Uint8Array(file.subarray(start + offsets[0], start + offsets[1])).buffer),
    };
  };
}

/** Transposes a layer's weights and rounds them to 7 bits, because 8 can overflow the AVX2 instruction that adds them. */
function quantize(values: Float32Array, outputs: number, inputs: number): { weights: Int8Array; scales: Float32Array } {
  const weights = new Int8Array(values.length);
  const scales = new Float32Array(outputs);
  for (let output = 0; output < outputs; output++) {
    const row = values.subarray(output * inputs, (output + 1) * inputs);
    const scale = row.reduce((most, value) => Math.max(most, Math.abs(value)), 0) / 63 || 1;
    scales[output] = scale;
    for (let input = 0; input < inputs; input++)
      weights[input * outputs + output] = Math.round((row[input] ?? 0) / scale);
  }
  return { weights, scales };
}

/**
 * Makes a model that ONNX Runtime can run from the weights as they were published, since not every hub or mirror has an
 * ONNX copy. It takes one sequence at a time, so it needs no padding mask.
 */
export function bertToOnnx(safetensors: Buffer, config: z.output<typeof bertConfigSchema>): Buffer {
  const read = readSafetensors(safetensors);
  const { node, constant, input, output, toModel } = createOnnxGraph();
  const floats = (name: string) => {
    const { shape, values } = read(name);
    return constant(ELEMENT.float, shape, values);
  };
  const scalar = (value: number) => constant(ELEMENT.int64, [], BigInt64Array.of(BigInt(value)));
  const norm = (name: string, a: string, b: string) =>
    node(
      "LayerNormalization",
      [node("Add", [a, b]), floats(`${name}.LayerNorm.weight`), floats(`${name}.LayerNorm.bias`)],
      {
        epsilon: config.layer_norm_eps,
      },
    );
  const exact = (name: string, x: string) =>
    node("Gemm", [x, floats(`${name}.weight`), floats(`${name}.bias`)], { transB: 1 });
  function dense(name: string, x: string): string {
    const { shape, values } = read(`${name}.weight`);
    const [outputs = 0, inputs = 0] = shape;
    const { weights, scales } = quantize(values, outputs, inputs);
    const matrix = [constant(ELEMENT.int8, [inputs, outputs], weights), constant(ELEMENT.float, [outputs], scales)];
    return node("runtime:DynamicQuantizeMatMul", [x, ...matrix, "", floats(`${name}.bias`)]);
  }
  const lookup = (table: string, ids: string) =>
    node("Gather", [floats(`bert.embeddings.${table}_embeddings.weight`), ids]);

  const ids = input("input_ids", ELEMENT.int64);
  const positions = node("Range", [scalar(0), node("Size", [ids]), scalar(1)]);
  const tokens = node("Add", [lookup("word", ids), lookup("token_type", input("token_type_ids", ELEMENT.int64))]);
  let hidden = norm("bert.embeddings", tokens, lookup("position", positions));
  for (let index = 0; index < config.num_hidden_layers; index++) {
    const layer = `bert.encoder.layer.${index}`;
    const heads = ["query", "key", "value"].map((part) => dense(`${layer}.attention.self.${part}`, hidden));
    const attention = node("runtime:MultiHeadAttention", heads, { num_heads: config.num_attention_heads });
    const attended = norm(`${layer}.attention.output`, dense(`${layer}.attention.output.dense`, attention), hidden);
    const widened = node("runtime:Gelu", [dense(`${layer}.intermediate.dense`, attended)]);
    hidden = norm(`${layer}.output`, dense(`${layer}.output.dense`, widened), attended);
  }
  const first = node("Gather", [hidden, scalar(0)], { axis: 1 });
  output("logits", exact("classifier", node("Tanh", [exact("bert.pooler.dense", first)])));
  return toModel();
}
