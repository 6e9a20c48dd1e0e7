/**
 * How a server gets from one instance to the next. A spec chooses it by `mode`, and by whether it pins eth0.
 *
 * - `handover`: Auto Scaling launches the successor beside its predecessor, and the agent moves the identity over.
 * - `pinned-eth0`: Auto Scaling launches the successor once its predecessor is gone, since both need the same eth0.
 * - `instance`: Terraform destroys the predecessor, creates the successor and attaches everything.
 */
export const LIFECYCLES = ["handover", "pinned-eth0", "instance"] as const;

export type Lifecycle = (typeof LIFECYCLES)[number];

export function lifecycleOf(mode: "instance" | "autoscaling", pinsEth0: boolean): Lifecycle {
  if (mode === "instance") return "instance";
  return pinsEth0 ? "pinned-eth0" : "handover";
}
