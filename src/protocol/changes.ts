import { STATE_TAG_PREFIX, TAG } from "./tags";

// Files and secrets change in place. An agent tells how that stands in tags of its server's first interface.

/** The versions that the server runs on, as `part=version` between commas, cut into as many numbered tags as they need. */
export const ACCEPTED_RECORD = { prefix: `${STATE_TAG_PREFIX}accepted:`, parts: 4 } as const;

/** Followed by a `Subject`. The first word of a notice marks the versions that it is about, and the rest is for people. */
export const NOTICE = { prefix: `${STATE_TAG_PREFIX}notice:` } as const;

/** The server refuses new files or new secrets, or cannot read a secret. */
const SUBJECTS = ["files", "secrets", "reads"] as const;

/** Followed by the deployment's id, and then by `/files` or `/gate`, this names two SSM parameters. */
export const FILES = { path: "/berth/" } as const;

/** The label of the `terraform_data` whose trigger has a hash of each live file. */
export const LIVE_FILES = "live_files";

/** An id of Secrets Manager has up to 64 characters. */
const RECORD_BYTES = { files: 24, secret: 72 };

export function changeTagsFor(secrets: number): string[] {
  const parts = Math.ceil((RECORD_BYTES.files + RECORD_BYTES.secret * secrets) / 256);
  return [
    ...Array.from({ length: parts }, (_, part) => ACCEPTED_RECORD.prefix + (part + 1)),
    ...SUBJECTS.map((subject) => NOTICE.prefix + subject),
    TAG.turn,
  ];
}

export interface Notice {
  readonly subject: (typeof SUBJECTS)[number];
  readonly text: string;
}

export function readNotices(tags: Readonly<Record<string, string | undefined>>): Notice[] {
  return SUBJECTS.flatMap((subject) => {
    // A server wrote this, and a terminal will show it.
    const text = tags[NOTICE.prefix + subject]?.replace(/^\S* /, "").replace(/\p{Cc}/gu, " ");
    return text ? { subject, text } : [];
  });
}
