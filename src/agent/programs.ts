import { readPackageFile } from "../package";
import { withProtocol } from "./protocol";

/**
 * Whole-line comments, empty lines and the indentation of bash. A server does without them, which saves room and lets them
 * change without replacing it.
 */
export const LAYOUT = String.raw`(?m)^ *(#.*)?\n|^ +`;

export interface Program {
  /** Its name in a module. */
  readonly file: string;
  /** What a module holds. */
  readonly source: string;
  /** What a server runs: the source less its layout. */
  readonly sent: string;
}

const within = (folder: string, names: string): string[] => names.split(/\s+/).map((name) => `${folder}/${name}`);

const COMMON = within("common", "log.sh waiting.sh metadata.sh install.sh startup.sh");
const SERVER = [
  ...within("server", "link-discovery.sh routes.sh links.sh formatting.sh volumes.sh environment.sh files.sh"),
  ...within("server", "reasons.sh scripts.sh checks.sh timeouts.sh service.sh evidence.sh watchdog.sh status.sh"),
  ...within("instance", "interfaces.sh mode.sh"),
];
const CALLS = within("aws", "client.py client.sh calls.sh");
const GENERATIONS = within("autoscaling", "asgs.sh generations.sh");
const BEYOND_CALLS = [
  ...within("aws", "routine.sh metric.sh"),
  ...within("secrets", "mask.py mask.sh"),
  ...within("changes", "content.sh records.sh staging.sh turns.sh trial.sh secrets.sh live-files.sh first-content.sh"),
  "changes/requests.sh",
  ...within("autoscaling", "own-asg.sh survey.sh holders.sh reports.sh liveness.sh peers.sh lease.sh budget.sh"),
  ...within("autoscaling", "targets.sh drain.sh hard-fence.sh volume-handover.sh handover.sh"),
  ...within("autoscaling", "rehearsal.sh ports.sh step-down.sh unclean.sh patience.sh takeover.sh"),
  ...within("autoscaling", "keep-failed.sh leaving.sh mode.sh"),
  ...within("spare", "pulse.sh ping.sh watch.sh pool.sh"),
];

/** A block that depends on a setting which only the full agent gets. User data has no room for what cannot run. */
const ONLINE_BLOCK =
  /^( +)if (changes_in_place|has_secrets|\[\[ \$(ALARM|DEPLOYMENT|MODE == autoscaling) ]]).*; then\n(\1 .*\n)+\1fi\n/gm;

/** The three programs of a release. A group is only data to them. */
export const PROGRAMS = {
  /** Calls no AWS API, and travels in user data. */
  offline: assemble("attach-eni.sh", ["header.sh", ...COMMON, ...SERVER, "main.sh"], ONLINE_BLOCK),
  /** Can do everything, and is fetched by the loader. */
  full: assemble("attach-eni.sh", [
    "header.sh",
    ...COMMON,
    ...SERVER,
    ...CALLS,
    ...GENERATIONS,
    ...BEYOND_CALLS,
    "main.sh",
  ]),
  loader: assemble("loader.sh", [
    "loader/header.sh",
    ...COMMON,
    ...CALLS,
    ...GENERATIONS,
    ...within("loader", "fetch.sh main.sh"),
  ]),
} as const;

function assemble(file: string, pieces: readonly string[], leftOut: RegExp | "" = ""): Program {
  const source = withProtocol(`# shellcheck shell=bash\n${pieces.map(readPiece).join("\n").replace(leftOut, "")}`);
  return { file, source, sent: source.replace(new RegExp(LAYOUT.replace("(?m)", ""), "gm"), "") };
}

/** A Python program such as `mask.py` becomes the function `print_mask_py`. Its indentation stays, as tabs. */
function readPiece(path: string): string {
  const text = readPackageFile("templates", "agent", path);
  const [, python] = /(\w+)\.py$/.exec(path) ?? [];
  if (python) return `print_${python}_py() {\n  cat <<'PYTHON'\n${text.replace(/(?<=^ *) {4}/gm, "\t")}PYTHON\n}\n`;
  return text.replace("# shellcheck shell=bash\n", "");
}
