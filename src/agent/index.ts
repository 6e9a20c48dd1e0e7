export { agentOf, PADDING } from "./agent";
export { MAX_USER_DATA_BYTES, userDataRules } from "./size";
export { MIME_BOUNDARY, travelsAsText } from "./scripts";
