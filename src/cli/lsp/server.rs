//! Takes the editor's messages in order, and hands each to the project that it is about.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, bail};
use kkvars::value::Source;
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use url::Url;

use super::client::{self, Level};
use super::revision::Revision;
use super::settings::Settings;
use super::symbol::Cursor;
use super::text::{Position, Text};
use super::workspace::{Document, Documents, Folder, Workspace, real_path, root_above};
use super::{completion, hover, navigation, rename};

/// How often the disk is looked at while the editor is silent.
const WATCH_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Server {
    settings: Settings,
    folders: Vec<Folder>,
    documents: Documents,
    workspaces: Vec<Workspace>,
    is_shut_down: bool,
}

impl Server {
    pub fn serve(mut self, incoming: &Receiver<io::Result<Message>>) -> anyhow::Result<ExitCode> {
        loop {
            // A burst of edits makes one revision.
            let message = incoming.try_recv().or_else(|_| {
                self.refresh_all();
                incoming.recv_timeout(WATCH_INTERVAL)
            });
            match message {
                Ok(Ok(Message::Request(request))) => client::send(self.respond(request)),
                Ok(Ok(Message::Notification(notice))) if notice.method == "exit" => break,
                Ok(Ok(Message::Notification(notice))) => {
                    if let Err(error) = self.take_notice(&notice) {
                        client::show(Level::Error, &format!("{}: {error:#}", notice.method));
                    }
                }
                // The cause would quote the message, which may hold a file's text.
                Ok(Err(cause)) => bail!("the editor's message can't be read: {}", cause.kind()),
                Ok(Ok(Message::Response(_))) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(if self.is_shut_down { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn respond(&mut self, Request { id, method, params }: Request) -> Response {
        let answer = match method.as_str() {
            "initialize" => Ok(self.initialize(&params)),
            "shutdown" => {
                self.is_shut_down = true;
                self.workspaces.clear();
                Ok(Json::Null)
            }
            "textDocument/hover" => self.at(&params, hover::answer),
            "textDocument/definition" => self.at(&params, navigation::definitions),
            "textDocument/references" => self.at(&params, |cursor| {
                navigation::references(cursor, params["context"]["includeDeclaration"] != false)
            }),
            "textDocument/completion" => self.at(&params, completion::answer),
            "textDocument/prepareRename" => self.at(&params, rename::prepare),
            "textDocument/rename" => self.at(&params, |cursor| {
                rename::answer(cursor, params["newName"].as_str().unwrap_or_default())
            }),
            "workspace/symbol" => {
                let query = params["query"].as_str().unwrap_or_default();
                Ok(navigation::symbols(&self.refresh_all(), query))
            }
            _ => {
                let message = format!("kkvars doesn't answer {method}");
                return Response::new_err(id, ErrorCode::MethodNotFound as i32, message);
            }
        };
        match answer {
            Ok(result) => Response::new_ok(id, result),
            Err(error) => {
                let message = error.downcast_ref().map_or(format!("{error:#}"), client::describe);
                Response::new_err(id, ErrorCode::RequestFailed as i32, message)
            }
        }
    }

    fn initialize(&mut self, params: &Json) -> Json {
        self.configure(&params["initializationOptions"]);
        match params["workspaceFolders"].as_array().filter(|folders| !folders.is_empty()) {
            Some(folders) => {
                self.folders.extend(folders.iter().filter_map(|it| folder(&it["uri"])))
            }
            None => self.folders.extend(folder(&params["rootUri"])),
        }
        if let Some(first) = self.folders.first() {
            Source::show_relative_to(&first.real);
        }
        json!({
            "serverInfo": {"name": "kkvars", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "textDocumentSync": {"openClose": true, "change": 1, "save": true},
                "hoverProvider": true,
                "definitionProvider": true,
                "referencesProvider": true,
                "completionProvider": {"triggerCharacters": [".", "'"]},
                "renameProvider": {"prepareProvider": true},
                "workspaceSymbolProvider": true,
                "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
            },
        })
    }

    /// Settings that can't be read allow nothing.
    fn configure(&mut self, given: &Json) {
        if given.is_null() {
            return;
        }
        let settings = Settings::deserialize(given).unwrap_or_else(|cause| {
            client::show(Level::Error, &format!("the editor's settings are left out: {cause}"));
            Settings::default()
        });
        if settings != self.settings {
            self.settings = settings;
            for workspace in &mut self.workspaces {
                workspace.forget();
            }
        }
    }

    fn take_notice(
        &mut self,
        Notification { method, params }: &Notification,
    ) -> anyhow::Result<()> {
        let document = &params["textDocument"];
        match method.as_str() {
            "initialized" => self.open_folders(),
            "textDocument/didOpen" => self.set_text(document, &document["text"])?,
            "textDocument/didChange" => {
                if let Some(change) = params["contentChanges"].as_array().and_then(|it| it.last()) {
                    self.set_text(document, &change["text"])?;
                }
            }
            "textDocument/didClose" => self.documents.retain(|_, open| document["uri"] != open.uri),
            "textDocument/didSave" => self.note_saved(&document["uri"]),
            "workspace/didChangeConfiguration" => self.configure(&params["settings"]["kkvars"]),
            "workspace/didChangeWorkspaceFolders" => {
                let listed = |key| {
                    let folders = params["event"][key].as_array().into_iter().flatten();
                    folders.filter_map(|it| folder(&it["uri"]))
                };
                for removed in listed("removed") {
                    self.folders.retain(|folder| folder.real != removed.real);
                    self.workspaces.retain(|workspace| !workspace.root.starts_with(&removed.real));
                }
                self.folders.extend(listed("added"));
                self.open_folders();
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts on each folder that is a project, before any of its files is open.
    fn open_folders(&mut self) {
        for folder in self.folders.clone() {
            if let Some(root) = root_above(&folder.real, Some(&folder.real)) {
                self.workspace_at(root, Some(folder));
            }
        }
    }

    fn set_text(&mut self, document: &Json, text: &Json) -> anyhow::Result<()> {
        // What has no file yet belongs to no project.
        let Some(file) = path_of(&document["uri"]).map(|path| real_path(&path)) else {
            return Ok(());
        };
        let workspace = self.workspace_of(&file);
        let document = Document {
            root: self.workspaces[workspace].root.clone(),
            uri: String::deserialize(&document["uri"])?,
            version: document["version"].as_i64().unwrap_or_default(),
            text: Arc::new(Text::new(text.as_str().context("it has no text")?.to_owned())),
        };
        self.documents.insert(file, Arc::new(document));
        Ok(())
    }

    fn note_saved(&mut self, uri: &Json) {
        let Some(file) = path_of(uri) else { return };
        for workspace in &mut self.workspaces {
            workspace.note_saved(&real_path(&file));
        }
    }

    /// The position of the project that a file belongs to. One outside the editor's folders, such
    /// as an installed role's, belongs to the first.
    fn workspace_of(&mut self, file: &Path) -> usize {
        let around = self.folders.iter().filter(|folder| file.starts_with(&folder.real));
        let folder = around.max_by_key(|folder| folder.real.as_os_str().len()).cloned();
        if folder.is_none() && !self.folders.is_empty() && !self.workspaces.is_empty() {
            return 0;
        }
        let parent = file.parent().unwrap_or(file);
        let within = folder.as_ref().map(|folder| folder.real.as_path());
        let root =
            root_above(parent, within).unwrap_or_else(|| within.unwrap_or(parent).to_owned());
        self.workspace_at(root, folder)
    }

    fn workspace_at(&mut self, root: PathBuf, folder: Option<Folder>) -> usize {
        if let Some(known) = self.workspaces.iter().position(|workspace| workspace.root == root) {
            return known;
        }
        let folder = folder.unwrap_or_else(|| Folder { real: root.clone(), spelt: root.clone() });
        self.workspaces.push(Workspace::new(root, folder));
        self.workspaces.len() - 1
    }

    /// A project that can't be opened says why when it is asked something.
    fn refresh_all(&mut self) -> Vec<Arc<Revision>> {
        let workspaces = self.workspaces.iter_mut();
        workspaces.flat_map(|it| it.current(&self.documents, &self.settings)).collect()
    }

    /// Answers a request about a position in a file.
    fn at(
        &mut self,
        params: &Json,
        answer: impl FnOnce(&Cursor) -> anyhow::Result<Json>,
    ) -> anyhow::Result<Json> {
        let position = Position::deserialize(&params["position"])?;
        let Some(path) = path_of(&params["textDocument"]["uri"]) else { return Ok(Json::Null) };
        let file = real_path(&path);
        let workspace = self.workspace_of(&file);
        let revision = self.workspaces[workspace].current(&self.documents, &self.settings)?;
        answer(&Cursor::new(&revision, &file, position)?)
    }
}

fn path_of(uri: &Json) -> Option<PathBuf> {
    Url::parse(uri.as_str()?).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

fn folder(uri: &Json) -> Option<Folder> {
    let spelt = path_of(uri)?;
    Some(Folder { real: real_path(&spelt), spelt })
}
