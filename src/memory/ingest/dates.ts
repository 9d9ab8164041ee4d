import * as english from "chrono-node/en";

const WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day";
const AMOUNT = "(?:\\d{1,3}|a few|a couple of|an?|one|two|three|four|five|six|seven|eight|nine|ten)";
const RELATIVE = new RegExp(
  `\\b(?:(?:the )?day (?:before yesterday|after tomorrow)|yesterday|today|tonight|tomorrow|last night|this (?:morning|afternoon|evening)` +
    `|(?:last|next|this) (?:weekend|week|month|year|${WEEKDAY})|${AMOUNT} (?:day|week|month|year)s? ago|in ${AMOUNT} (?:day|week|month|year)s?(?! of))\\b`,
  "gi",
);
const HAS_PREPOSITION = /\b(?:since|until|till|by|from|of|for|before|after|on|in|to|than) $/i;
const DAY_MS = 86_400_000;

type Parser = Pick<typeof english.casual, "parse">;

/** A span of days that someone named, and how to write it so that it stays true. */
export interface NamedTime {
  start: Date;
  end: Date;
  /** `2026-02-28`, `2026-02` or `2026`. */
  written: string;
  preposition: string;
}

export interface Calendar {
  /** Reads words such as "yesterday" or "in May" as of `saidAt`. With `ahead`, "Friday" is the next one. */
  read(words: string, saidAt: Date, options?: { ahead?: boolean }): NamedTime | undefined;
  /** The relative times that a text names. */
  namedIn(text: string, saidAt: Date): NamedTime[];
  /** The text, with those as dates. */
  anchor(text: string, saidAt: Date): string;
}

/** Other languages' parsers are loaded here, in the background, and not when a process starts. */
export async function loadCalendar(timeZone: string): Promise<Calendar> {
  const { de, es, fr, ja, nl, pt, ru, zh } = await import("chrono-node");
  const parsers: Parser[] = [english.casual, ...[zh, ja, de, es, fr, pt, nl, ru].map(({ casual }) => casual)];
  const clock = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  const offsetAt = (at: number): number =>
    Date.parse(`${clock.format(at).replace(" ", "T")}Z`) - (at - (at % 1000)) || 0;

  const read: Calendar["read"] = (given, saidAt, { ahead = false } = {}) => {
    const words = given.replace(/day before yesterday/i, "2 days ago").replace(/day after tomorrow/i, "in 2 days");
    const instant = new Date(saidAt.getTime() + offsetAt(saidAt.getTime()));
    const bareYear = /^\D*\b((?:19|20)\d\d)$/.exec(words)?.[1];
    const forwardDate = ahead && !/\b(?:last|ago|yesterday)\b/i.test(words);
    let date: english.ParsedResult["start"] | undefined;
    for (const parser of parsers) date ??= parser.parse(words, { instant, timezone: 0 }, { forwardDate })[0]?.start;
    if (!date && !bareYear) return undefined;
    let year = date?.get("year") ?? Number(bareYear);
    const [month, day] = [(date?.get("month") ?? 1) - 1, date?.get("day") ?? 1];
    const isMonth = /\bmonths?\b/i.test(words) || (date?.isCertain("month") && !date.isCertain("day"));
    const unit = !date || /\byears?\b/i.test(words) ? "year" : isMonth ? "month" : "day";
    // "Since May" looks back.
    if (!ahead && date?.isCertain("month") && !date.isCertain("year") && Date.UTC(year, month, day) > +instant) year--;
    if (year < 1000 || year > 9000) return undefined;
    const [start, end, length] = {
      year: [Date.UTC(year, 0), Date.UTC(year + 1, 0), 4] as const,
      month: [Date.UTC(year, month), Date.UTC(year, month + 1), 7] as const,
      day: [Date.UTC(year, month, day), Date.UTC(year, month, day) + DAY_MS, 10] as const,
    }[unit];
    const isWeek = unit === "day" && /\bweek/i.test(words);
    return {
      start: new Date(start - offsetAt(start)),
      end: new Date(end - offsetAt(end) + (isWeek ? 6 * DAY_MS : 0)),
      written: new Date(start).toISOString().slice(0, length),
      preposition: isWeek ? "around" : unit === "day" ? "on" : "in",
    };
  };

  return {
    read,
    namedIn: (text, saidAt) => (text.match(RELATIVE) ?? []).slice(0, 20).flatMap((words) => read(words, saidAt) ?? []),
    anchor: (text, saidAt) =>
      text.replace(RELATIVE, (words, at: number) => {
        const before = text.slice(0, at);
        // "USA Today" is a name, and "the last week of June" is no relative time.
        const isOther =
          (/^\p{Lu}/u.test(words) && /[\p{L},] $/u.test(before)) ||
          (/\bthe $/i.test(before) && /^(?:last|next)/.test(words));
        const time = isOther ? undefined : read(words, saidAt);
        if (!time) return words;
        const bare = HAS_PREPOSITION.test(before) || /^['’]s/.test(text.slice(at + words.length));
        return bare ? time.written : `${time.preposition} ${time.written}`;
      }),
  };
}
