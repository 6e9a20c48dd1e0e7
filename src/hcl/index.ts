export * from "./block";
export * from "./expression";
export * from "./functions";
export { comment } from "./layout";
export { escape, quote } from "./quote";
