export {
  agentOf,
  deliveryRules,
  documentCountOf,
  listsPeers,
  liveDocumentCountOf,
  MAX_PART_LENGTH,
  MAX_USER_DATA_BYTES,
  servicesOf,
  usesLoader,
} from "./delivery";
export { LAYOUT, type Program, PROGRAMS } from "./programs";
export { AGENT_VERSION } from "./protocol";
export { liveRowOf, MIME_BOUNDARY, placeRowsOf, secretsPhaseOf, textOf, travelsAsText } from "./scripts";
export { settingsOf } from "./settings";
