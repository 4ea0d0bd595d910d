import assert from "node:assert/strict";
import { join } from "node:path";
import { findSidecars } from "./find_sidecars.ts";
import { temporaryFolder } from "./testing.ts";

Deno.test("findSidecars takes a file, or any of the three folders above it", () => {
  using folder = temporaryFolder();
  const regions = join(folder.path, "pid-7", "regions");
  Deno.mkdirSync(regions, { recursive: true });
  for (const name of ["b.hrrr", "notes.txt", "Z.hrrr", "a.hrrr"]) {
    Deno.writeTextFileSync(join(regions, name), "");
  }
  const byName = ["Z.hrrr", "a.hrrr", "b.hrrr"].map((name) => join(regions, name));
  assert.deepEqual(findSidecars(byName[1], 7), [byName[1]]);
  assert.deepEqual(findSidecars(regions, 8), byName);
  assert.deepEqual(findSidecars(join(folder.path, "pid-7"), 8), byName);
  assert.deepEqual(findSidecars(folder.path, 7), byName);
  assert.deepEqual(findSidecars(folder.path, 8), []);
});

Deno.test("findSidecars says in one line what it cannot read", () => {
  using folder = temporaryFolder();
  const regions = join(folder.path, "regions");
  assert.throws(() => findSidecars(regions, 7), {
    message: `cannot read regions from ${regions}: no such file or directory`,
  });
  Deno.symlinkSync(regions, regions);
  assert.throws(() => findSidecars(folder.path, 7), {
    message: `cannot read regions from ${regions}: too many levels of symbolic links`,
  });
});
