/** What the server takes and answers. docs/editors.md describes it in full. */

/** The one object that every server command takes. */
export type Request = Record<string, unknown>;

/** The files that the server follows. Any file of a project can hold a memory; the server ignores those outside. */
export const DOCUMENTS = [{ scheme: "file" }];

/** Commands that take a while and may run the project's code, with the title that the server gives their progress. */
export const INVESTIGATIONS: Partial<Record<string, string>> = {
  "backstory.learnModule": "Learning",
  "backstory.explainRootCause": "Explaining",
  "backstory.ask": "Answering",
  "backstory.explore": "Exploring",
  "backstory.think": "Thinking",
  "backstory.plan": "Planning",
  "backstory.runQuestion": "Investigating",
  "backstory.upkeep": "Tidying",
  "backstory.audit": "Auditing",
};

export interface Investigated {
  report: string;
  session?: string;
  root?: string;
  patch?: { verified: boolean } | null;
  /** Of a question of the agenda that was about a failure. */
  explanation?: Investigated | null;
}

export interface Memory {
  id: string;
  title: string;
  type: string;
  date: string;
  state: string;
  summary: string;
  draft: boolean;
  needs_review: boolean;
  uri: string;
  location: { uri: string; symbol: string; line: number } | null;
}

export interface Hit {
  kind: string;
  title: string;
  path: string;
  symbol: string;
  line: number;
  id: string;
  uri: string;
}

export interface Warning {
  kind: string;
  path: string;
  line: number;
  column: number;
  message: string;
  uri: string;
}

export interface Listed {
  id: string;
  title: string;
}

export interface Proposal extends Listed {
  path: string;
  line: number;
  verified: boolean;
}

export interface Preview {
  summary: string;
  caveat: string;
  diff: string;
  files: { uri: string; text: string }[];
}
