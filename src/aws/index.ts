export { type Aws, type AwsOptions, connect } from "./clients";
export { AwsError, ignoring } from "./errors";
export { chunks, collect, LARGEST_PAGE, mapGently, type Tags, tagsOf } from "./listing";
export { dropTag, hideTag, showTag } from "./metadata-tags";
