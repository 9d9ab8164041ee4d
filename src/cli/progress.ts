import { note, oneLine } from "./output.js";

export interface Progress {
  /** Replaces what is shown. */
  update(text: string): void;
  /** Takes it off the screen. Call it before printing anything else. */
  clear(): void;
}

const FRAMES = [..."⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"];

/** A spinner on standard error, or where that is no terminal, one line for each step. */
export function createProgress(): Progress {
  const { stderr } = process;
  let text = "";
  let frame = 0;
  let timer: NodeJS.Timeout | undefined;
  const draw = (): void => {
    stderr.write(`\r\x1b[K${FRAMES[frame++ % FRAMES.length]} ${oneLine(text, (stderr.columns || 80) - 3)}`);
  };
  const withoutFigures = (line: string): string => line.replace(/\d+/g, "");
  return {
    update(next) {
      const isNewStep = withoutFigures(next) !== withoutFigures(text);
      text = next;
      if (stderr.isTTY) {
        timer ??= setInterval(draw, 100).unref();
        draw();
      } else if (isNewStep) note(oneLine(text, 200));
    },
    clear() {
      if (timer) stderr.write("\r\x1b[K");
      clearInterval(timer);
      timer = undefined;
    },
  };
}
