export { versionLine } from "../support/version.ts";
