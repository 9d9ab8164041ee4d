export type Answer = { verb: "approve" | "always" | "edit" | "view" } | { verb: "reject" | "respond"; text: string };

/** These stand alone: "yes, but to Sam" and "a moment" approve nothing. */
const ALONE = { approve: /^(a|approve|y|yes)$/, always: /^always$/, edit: /^(e|edit)$/, view: /^(v|view)$/ };
const WITH_TEXT = { reject: /^(r|reject|n|no)$/, respond: /^(s|respond)$/ };

/** What a line typed at a review means, if anything. */
export function readAnswer(line: string): Answer | undefined {
  const [, first = "", rest = ""] = /^\/?([a-z]+)(?:[\s,.:!]+(.*))?$/is.exec(line.trim()) ?? [];
  const word = first.toLowerCase();
  for (const verb of ["approve", "always", "edit", "view"] as const) {
    if (ALONE[verb].test(word) && rest === "") return { verb };
  }
  for (const verb of ["reject", "respond"] as const) {
    if (WITH_TEXT[verb].test(word)) return { verb, text: rest };
  }
  return undefined;
}
