/** `healthy` has passed the local health check; `ready` has passed the cluster's ready check too. */
export const AGENT_STATES = ["starting", "healthy", "ready", "unhealthy", "failed"] as const;

export type AgentState = (typeof AGENT_STATES)[number];

/** What the agent writes to the console, where the command reads it: `<UTC time> berth: state=ready every=60`. */
export const CONSOLE = {
  prefix: "berth:",
  /** Followed by an `AgentState`. */
  state: "state=",
  /** After a state, with `REPORT_SECONDS`: the agent will repeat it, so it is a sign of life, and silence means something. */
  repeats: "every=",
  /** After that, in instance mode without a health check: where the server listens, as in `listens=tcp/22,udp/53`. */
  ports: "listens=",
  /** After that, or in a health tag: the requests that the agent serves, between commas. */
  takes: "takes=",
  /** Last of all: an epoch second, and what has been wrong since then, for people. */
  since: "since=",
  /** Starts a line with the `Answer` to a request, in instance mode. */
  answer: "answer=",
  /** These two start the lines of a stop that was not clean. The first is followed by a status. */
  stopped: "the stop script exited with",
  busy: "could not unmount",
  /** Starts the reason of a restart that has otherwise succeeded. */
  unclean: "it was not stopped cleanly",
  /** Starts the line that says why the agent gave up. */
  failure: "FAILED",
  /** Starts each line of the journal that follows a failure. */
  journal: "berth: | ",
} as const;
