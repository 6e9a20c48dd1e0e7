export { agentWith, COMMENTS, type Features, featuresOf, loaderFor, type Program } from "./agent";
export {
  agentOf,
  deliveryRules,
  documentCountOf,
  listsPeers,
  loaderOf,
  MAX_PART_LENGTH,
  MAX_USER_DATA_BYTES,
  servicesOf,
  signsForOldCurl,
  usesLoader,
} from "./delivery";
export { MIME_BOUNDARY, placeRowsOf, secretsPhaseOf, textOf, travelsAsText } from "./scripts";
