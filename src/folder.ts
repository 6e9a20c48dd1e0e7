import { lstatSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { messageOf, UserError } from "./errors";

/** New content by path. `null` deletes the file. */
export type Edits = ReadonlyMap<string, string | null>;

/** A folder that is changed all at once or not at all, and never through a link that could lead out of it. */
export class Folder {
  constructor(readonly root: string) {
    if (this.attempt("read", () => statSync(root, { throwIfNoEntry: false }))?.isDirectory() === false) {
      throw new UserError(`${root} is not a folder. Name a folder, which need not exist yet.`);
    }
  }

  read(path: string): Buffer | undefined {
    const file = join(this.root, path);
    return this.attempt("read", () => {
      const parent = dirname(path) === "." ? undefined : lstatSync(dirname(file), { throwIfNoEntry: false });
      if (parent && !parent.isDirectory()) throw new Error(`${dirname(file)} is a link or a file. Move it away`);
      const stats = lstatSync(file, { throwIfNoEntry: false });
      if (stats && !stats.isFile()) throw new Error(`${file} is a link or a folder. Move it away`);
      return stats && readFileSync(file);
    });
  }

  /** Writes everything beside its place first, so that a full disk fails before any file is touched. */
  apply(edits: Edits): void {
    if (edits.size === 0) return;
    const undo: (() => void)[] = [];
    const makeFolder = (folder: string): void => {
      const created = mkdirSync(folder, { recursive: true });
      if (created) undo.push(() => rmSync(created, { recursive: true }));
    };
    const move = (from: string, to: string): void => {
      renameSync(from, to);
      undo.push(() => renameSync(to, from));
    };

    this.attempt("write", () => {
      try {
        makeFolder(resolve(this.root));
        const stage = mkdtempSync(join(this.root, ".berth-"));
        undo.push(() => rmSync(stage, { recursive: true }));
        const steps = [...edits].map(([path, content], index) => ({
          path,
          content,
          staged: join(stage, String(index)),
        }));
        for (const { content, staged } of steps) if (content !== null) writeFileSync(staged, content);
        for (const { path, content, staged } of steps) {
          const file = join(this.root, path);
          makeFolder(dirname(file));
          if (lstatSync(file, { throwIfNoEntry: false })) move(file, `${staged}.old`);
          if (content !== null) move(staged, file);
        }
        rmSync(stage, { recursive: true });
      } catch (error) {
        for (const step of undo.reverse()) step();
        throw error;
      }
    });
  }

  private attempt<Result>(verb: string, action: () => Result): Result {
    try {
      return action();
    } catch (error) {
      throw new UserError(`Cannot ${verb} ${this.root}: ${messageOf(error)}. Nothing was changed.`, { cause: error });
    }
  }
}
