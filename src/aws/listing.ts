export type Tags = Readonly<Record<string, string | undefined>>;

/** The largest page of each listing. EC2 may cut a page before it filters, so even a few results may take many pages. */
export const LARGEST_PAGE = {
  autoScalingGroups: 100,
  instances: 1000,
  interfaces: 1000,
  launchTemplates: 200,
  routeTables: 100,
  snapshots: 1000,
  targetGroups: 400,
  volumes: 500,
} as const;

/** Reads every page of an SDK paginator, also past an empty one. */
export async function collect<Page, Item>(
  pages: AsyncIterable<Page>,
  itemsOf: (page: Page) => readonly Item[] | undefined,
): Promise<Item[]> {
  const items: Item[] = [];
  for await (const page of pages) items.push(...(itemsOf(page) ?? []));
  return items;
}

/** Splits ids for the calls that take only so many at once. */
export function chunks<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}

/** Makes one call for each item, a few at a time, so that a large group does not empty the account's token bucket. */
export async function mapGently<Item, Result>(
  items: readonly Item[],
  call: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const chunk of chunks(items, 8)) results.push(...(await Promise.all(chunk.map(call))));
  return results;
}

export function tagsOf(list: readonly { Key?: string; Value?: string }[] = []): Tags {
  return Object.fromEntries(list.map(({ Key = "", Value = "" }) => [Key, Value]));
}
