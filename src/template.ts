import Handlebars from "handlebars";
import { readPackageFile } from "./package";

/** Fills in a Handlebars template from `templates/`. Nothing is escaped, so the caller passes only safe text. */
export function renderTemplate(path: string, values: object): string {
  return Handlebars.compile(readPackageFile("templates", `${path}.hbs`), { noEscape: true, strict: true })(values);
}
