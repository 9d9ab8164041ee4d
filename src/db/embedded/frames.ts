/** Collects a byte stream and cuts it into messages that carry their own length. */
export class FrameBuffer {
  private chunks: Buffer[] = [];
  private size = 0;

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.size += chunk.length;
  }

  /** The next whole message, whose 32-bit length stands at `offset` and counts itself but nothing before it. */
  take(offset: number): Buffer | undefined {
    if (this.size < offset + 4) return undefined;
    const length = offset + this.front(offset + 4).readUInt32BE(offset);
    if (this.size < length) return undefined;
    const front = this.front(length);
    this.chunks.splice(0, 1, ...(front.length > length ? [front.subarray(length)] : []));
    this.size -= length;
    return front.subarray(0, length);
  }

  /** Joins chunks only when it must, or a large message would be copied once for each chunk of it. */
  private front(length: number): Buffer {
    const [first] = this.chunks;
    if (first && first.length >= length) return first;
    const joined = Buffer.concat(this.chunks);
    this.chunks = [joined];
    return joined;
  }
}

/** Puts a length before `body`, the way Postgres does. */
export function frame(body: Buffer): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(body.length + 4);
  return Buffer.concat([length, body]);
}

/** A Postgres protocol message with a text body. */
export function message(type: string, body: string): Buffer {
  return Buffer.concat([Buffer.from(type), frame(Buffer.from(body))]);
}
