/** Where a launcher's own words end, and the command that it starts begins. */

export interface Syntax {
  /** Options without a value. Any other takes the next word, unless its value is attached. */
  switches: string;
  /** Single-letter options without a value, where such options can be run together. */
  letters?: string;
  /** Options with two values. */
  pairs?: string;
  /** How many words, such as a host or an image, come before the command. */
  operands: number;
}

export const SLURM: Syntax = {
  switches: "--pty --label --unbuffered --exclusive --overlap --exact --overcommit --verbose " +
    "--oversubscribe --quiet --kill-on-bad-exit --no-kill --contiguous --preserve-env --hold " +
    "--immediate --multi-prog --spread-job --use-min-nodes --disable-status --x11 --nice " +
    "--propagate --quit-on-interrupt --reboot --test-only --parsable --requeue --no-requeue",
  letters: "EHIKOQXZklsuv",
  operands: 0,
};

export const MPI: Syntax = {
  switches: "--oversubscribe --allow-run-as-root --tag-output --timestamp-output --nolocal " +
    "--report-bindings --display-map --display-allocation --use-hwthread-cpus --pernode " +
    "--merge-stderr-to-stdout --nooversubscribe --bynode --byslot --verbose --quiet -v -q -l " +
    "--prepend-rank --genvall --genvnone --envall --envnone --print-all-exitcodes",
  pairs: "--mca --gmca --prtemca --pmixmca --genv --env",
  operands: 0,
};

export const SSH: Syntax = { switches: "", letters: "1246AaCfGgKkMNnqsTtVvXxYy", operands: 1 };

export const CONTAINER: Syntax = {
  switches: "--rm --interactive --tty --detach --privileged --init --read-only --publish-all " +
    "--quiet --no-healthcheck --oom-kill-disable --sig-proxy --replace --env-host --rmi " +
    "--no-tty --no-TTY --no-deps --service-ports --build --remove-orphans",
  letters: "PTdiqt",
  operands: 1,
};

export const KUBECTL: Syntax = { switches: "--stdin --tty --quiet", letters: "iqt", operands: 1 };

function valueCount(option: string, { switches, letters, pairs = "" }: Syntax): number {
  // MPI's launchers take each long option with one dash or two.
  const bare = (word: string): string => word.replace(/^-+/, "");
  const isIn = (list: string): boolean => list.split(" ").map(bare).includes(bare(option));
  if (option.includes("=")) return 0;
  if (letters !== undefined && !option.startsWith("--")) {
    const firstWithValue = [...bare(option)].findIndex((letter) => !letters.includes(letter));
    return firstWithValue === option.length - 2 ? 1 : 0;
  }
  return isIn(pairs) ? 2 : isIn(switches) ? 0 : 1;
}

/** The index of the command in the words after a launcher's name, or their length without one. */
export function commandIndex(words: string[], syntax: Syntax): number {
  let operands = syntax.operands;
  for (let at = 0; at < words.length; at++) {
    if (words[at] === "--") return Math.min(at + 1 + operands, words.length);
    if (words[at].startsWith("-")) at += valueCount(words[at], syntax);
    else if (operands-- === 0) return at;
  }
  return words.length;
}
