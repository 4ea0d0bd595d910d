import { cpuUsage } from "node:process";

/** What all of this process's threads use while `work` runs. */
export function processorSeconds(work: () => void): number {
  const total = ({ user, system } = cpuUsage()): number => (user + system) / 1e6;
  const start = total();
  work();
  return total() - start;
}
