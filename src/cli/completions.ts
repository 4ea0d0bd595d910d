import { Argument, type Command } from "commander";
import { print } from "../support/terminal.ts";
import { COMPLETION_SCRIPTS } from "./completion_scripts.ts";
import { examples } from "./shared.ts";

export function addCompletions(program: Command): void {
  program.command("completions")
    .description("print the script that completes gtrace's commands and flags in a shell")
    .addArgument(new Argument("<shell>", "the shell").choices(Object.keys(COMPLETION_SCRIPTS)))
    .addHelpText(
      "after",
      examples(
        "source <(gtrace completions bash)",
        "gtrace completions zsh > ~/.zfunc/_gtrace",
        "gtrace completions fish > ~/.config/fish/completions/gtrace.fish",
      ),
    )
    .action((shell: keyof typeof COMPLETION_SCRIPTS) => {
      print(COMPLETION_SCRIPTS[shell](program.commands));
    });
}
