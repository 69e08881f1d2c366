import { homedir } from "node:os";
import { ExtensionContext, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

// By path, since other extensions decide which language these files have.
const FILES = [
  "**/*.{yml,yaml,j2,jinja,jinja2,ini}",
  "**/{group_vars,host_vars,inventory,inventories,templates}/**",
  "**/{hosts,inventory,production,staging}",
];

let client: LanguageClient | undefined;

/** The user's own value. A project's `.vscode/settings.json` has no say. */
function setting<T>(name: string, fallback: T): T {
  return workspace.getConfiguration("kkvars").inspect<T>(name)?.globalValue ?? fallback;
}

async function start(): Promise<void> {
  await deactivate();
  client = new LanguageClient(
    "kkvars",
    // Outside the project, so that a relative path can't lead to a program in it.
    { command: setting("path", "kkvars"), args: ["lsp"], options: { cwd: homedir() } },
    {
      documentSelector: FILES.map((pattern) => ({ scheme: "file", pattern })),
      initializationOptions: {
        trustedFolders: workspace.isTrusted ? setting("trustedFolders", []) : [],
        vaultIds: setting("vaultIds", []),
      },
    },
  );
  await client.start();
}

export async function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    workspace.onDidGrantWorkspaceTrust(start),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("kkvars") && start()),
  );
  await start();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.stop();
  }
}
