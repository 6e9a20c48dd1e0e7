export { agentOf, PADDING, withoutPadding } from "./agent";
export { MAX_USER_DATA_BYTES, userDataRules } from "./size";
