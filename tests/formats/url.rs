//! The `url` lookup, against servers on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use flate2::write::GzEncoder;
use md5::{Digest, Md5};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::common::{KKVARS, Outcome, Project, tool};

const LOGIN: &str = "username='u', password='p'";
const BASIC: &str = "Basic dTpw";

struct Server {
    port: u16,
    /// The head of each request so far.
    requests: Arc<Mutex<String>>,
}

impl Server {
    fn start(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        thread::spawn(move || {
            for mut socket in listener.incoming().map(Result::unwrap) {
                // A client that refuses the certificate hangs up.
                let _hung_up = match &tls {
                    Some(config) => {
                        let session = ServerConnection::new(config.clone()).unwrap();
                        answer(&mut StreamOwned::new(session, socket), &requests).map(drop)
                    }
                    None => match answer(&mut socket, &requests) {
                        Ok(Some(port)) => tunnel(socket, port),
                        outcome => outcome.map(drop),
                    },
                };
            }
        });
        server
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    fn take_requests(&self) -> String {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

/// Answers one request. For a CONNECT, it gives the port that the client wants.
fn answer(stream: &mut (impl Read + Write), requests: &Mutex<String>) -> io::Result<Option<u16>> {
    let mut head = String::new();
    let mut reader = BufReader::new(&mut *stream);
    while reader.read_line(&mut head)? > "\r\n".len() {}
    requests.lock().unwrap().push_str(&head);
    let target = head.split(' ').nth(1).unwrap_or_default();
    if head.starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return Ok(Some(target.rsplit(':').next().unwrap().parse().unwrap()));
    }
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let asking = |challenge| format!("401 Unauthorized\r\nWWW-Authenticate: {challenge}");
    let (status, body): (String, Vec<u8>) = match path {
        _ if path.starts_with("http://") => ("200 OK".into(), "forwarded".into()),
        "/lines" => ("200 OK".into(), "a\nb\n".into()),
        "/packed" => ("200 OK\r\nContent-Encoding: GZIP".into(), [gzip("a\n"), gzip("b")].concat()),
        "/moved" => (format!("302 Found\r\nLocation: {query}"), Vec::new()),
        "/choices" => ("300 Multiple Choices\r\nLocation: /lines".into(), Vec::new()),
        "/basic" if head.contains(BASIC) => ("200 OK".into(), "welcome".into()),
        "/basic" => (asking("Basic realm=\"x\""), Vec::new()),
        "/digest" if proves_digest(&head) => ("200 OK".into(), "welcome".into()),
        "/digest" => {
            let both = r#"Basic realm="x", Digest realm="a, b", nonce="n", qop="auth,auth-int""#;
            (asking(both), Vec::new())
        }
        "/bearer" => (asking("Bearer realm=\"Basic\""), Vec::new()),
        _ => ("404 Not Found".into(), Vec::new()),
    };
    write!(
        stream,
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    )?;
    stream.write_all(&body)?;
    Ok(None)
}

fn tunnel(mut client: TcpStream, port: u16) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
    thread::spawn(move || io::copy(&mut from_client, &mut to_server));
    io::copy(&mut server, &mut client).map(drop)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn proves_digest(head: &str) -> bool {
    let Some((_, rest)) = head.split_once("cnonce=\"") else { return false };
    let own_nonce = rest.split('"').next().unwrap();
    let md5 = |text: &str| hex::encode(Md5::digest(text));
    let (secret, request) = (md5("u:a, b:p"), md5("GET:/digest?q"));
    head.contains(&md5(&format!("{secret}:n:00000001:{own_nonce}:auth:{request}")))
}

fn fetch_with(project: &Project, url: &str, options: &str, env: &[(&str, &str)]) -> Outcome {
    let lookup = format!("q('url', '{url}', {options})");
    let mut command = project.command(KKVARS);
    command.args(["eval", "h", &lookup, "-i", "h,", "-o", "json", "--allow-exec"]);
    command.envs(env.iter().copied()).output().unwrap().into()
}

fn fetch(url: &str, options: &str) -> Outcome {
    fetch_with(&Project::new(&[]), url, options, &[])
}

#[test]
fn it_fetches_only_when_allowed() {
    let server = Server::start(None);
    let line = format!("eval h \"q('url', '{}')\" -i h,", server.url("/lines"));
    Project::new(&[]).kkvars(&line).fails_with(&["--allow-exec"]);
    assert_eq!(server.take_requests(), "");
}

#[test]
fn it_follows_redirects_and_unpacks() {
    let server = Server::start(None);
    let get = |path, options| fetch(&server.url(path), options);
    assert_eq!(get("/moved?/lines", "").json(), json!(["a", "b"]));
    assert_eq!(get("/packed", "split_lines=false").json(), json!(["a\nb"]));
    get("/moved?/lines", "follow_redirects='none'").fails_with(&["302"]);
    get("/lines", "follow_redirects=false").fails_with(&["follow_redirects"]);
    get("/choices", "").fails_with(&["300"]);
    get("/moved?file:///dev/null", "").fails_with(&["starts with file:"]);
    get("/absent", "").fails_with(&["404"]);

    server.take_requests();
    get("/lines", "headers={'x-site': 7, 'User-Agent': 'probe'}").success();
    let request = server.take_requests();
    assert!(request.contains("x-site: 7") && request.contains("user-agent: probe"), "{request}");
    assert!(!request.contains("ansible-httpget"), "{request}");
}

#[test]
fn it_logs_in_as_the_server_asks() {
    let server = Server::start(None);
    assert_eq!(fetch(&server.url("/digest?q"), LOGIN).json(), json!(["welcome"]));
    fetch(&server.url("/bearer"), LOGIN).fails_with(&["401", "neither Basic nor Digest"]);
    fetch(&server.url("/lines"), LOGIN).success();
    assert!(!server.take_requests().contains(BASIC));

    let basic = server.url("/basic");
    assert_eq!(fetch(&basic, LOGIN).json(), json!(["welcome"]));
    assert_eq!(fetch(&basic.replace("//", "//u:%70@"), "").json(), json!(["welcome"]));
    fetch(&basic, "username='u', password='wrong'").fails_with(&["401"]);
    let netrc = "machine other.example login x password y\nmachine 127.0.0.1 login u password p\n";
    let project = Project::new(&[(".netrc", netrc)]);
    assert_eq!(fetch_with(&project, &basic, "", &[]).json(), json!(["welcome"]));
    fetch_with(&project, &basic, "use_netrc=false", &[]).fails_with(&["401"]);
}

#[test]
fn a_redirect_to_another_server_takes_no_password_along() {
    let (first, other) = (Server::start(None), Server::start(None));
    let url = first.url(&format!("/moved?{}", other.url("/basic")));
    let secret_header = "headers={'X-Token': lookup('password', '/dev/null chars=z length=9')}";
    for options in [
        LOGIN,
        &format!("{LOGIN}, force_basic_auth=true"),
        &format!("headers={{'Authorization': '{BASIC}'}}"),
        secret_header,
    ] {
        fetch(&url, options).fails_with(&[]);
        let request = other.take_requests();
        assert!(request.contains("GET /basic"), "{request}");
        assert!(!request.contains(BASIC) && !request.contains("zzzzzzzzz"), "{request}");
    }
    assert!(first.take_requests().contains("zzzzzzzzz"));
    assert_eq!(fetch(&first.url("/moved?/basic"), LOGIN).json(), json!(["welcome"]));
}

#[test]
fn only_the_proxy_for_the_urls_scheme_is_used() {
    let (server, proxy, project) = (Server::start(None), Server::start(None), Project::new(&[]));
    let (url, address) = (server.url("/lines"), proxy.url(""));
    let with_port = format!("other.example, 127.0.0.1:{}", server.port);
    for env in [
        [("https_proxy", &*address), ("ALL_PROXY", &address)],
        [("http_proxy", ""), ("HTTP_PROXY", &address)],
        [("http_proxy", &address), ("NO_PROXY", &with_port)],
    ] {
        assert_eq!(fetch_with(&project, &url, "", &env).json(), json!(["a", "b"]), "{env:?}");
    }
    let env = [("HTTP_PROXY", &*address.replace("http://", "u:%70@"))];
    assert_eq!(fetch_with(&project, &url, "use_proxy=false", &env).json(), json!(["a", "b"]));
    assert_eq!(fetch_with(&project, &url, "", &env).json(), json!(["forwarded"]));
    let request = proxy.take_requests();
    assert!(request.starts_with(&format!("GET {url} HTTP/1.1\r\n")), "{request}");
    assert!(request.contains(&format!("host: 127.0.0.1:{}\r\n", server.port)), "{request}");
    assert!(request.contains(&format!("proxy-authorization: {BASIC}")), "{request}");
}

/// Makes `NAME.crt` with openssl, and serves it.
#[allow(deprecated, reason = "ring is the provider that kkvars is built with")]
fn serve_tls(project: &Project, name: &str, options: &str) -> Server {
    let line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
         -keyout {name}.key -out {name}.crt {options}"
    );
    Outcome::from(project.command("openssl").args(line.split_whitespace()).output().unwrap())
        .success();
    let file = |ending| project.root().join(format!("{name}.{ending}"));
    let certificate = CertificateDer::from_pem_file(file("crt")).unwrap();
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate],
                PrivateKeyDer::from_pem_file(file("key")).unwrap(),
            );
    Server::start(Some(config.unwrap().into()))
}

#[test_with::executable(openssl, target/tools/bin/ansible-playbook)]
#[test]
fn it_trusts_the_certificates_that_ansible_trusts() {
    let ansible = tool("ansible-playbook");
    let project = Project::new(&[]);
    let by_name = serve_tls(&project, "ca", "-subj /CN=localhost");
    let by_address = serve_tls(&project, "ip", "-subj /CN=ip -addext subjectAltName=IP:127.0.0.1");
    let misnamed = serve_tls(
        &project,
        "other",
        "-subj /CN=localhost -addext subjectAltName=DNS:other.example",
    );
    let signed = serve_tls(
        &project,
        "leaf",
        "-subj /CN=leaf -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
         -addext subjectAltName=DNS:localhost",
    );
    let mut tasks = Vec::new();
    for (server, host, options, is_trusted) in [
        (&by_name, "localhost", "ca_path='ca.crt'", true),
        (&by_name, "127.0.0.1", "ca_path='ca.crt'", false),
        (&by_name, "localhost", "", false),
        (&by_address, "127.0.0.1", "ca_path='ip.crt'", true),
        (&by_address, "127.0.0.1", "ca_path='ca.crt'", false),
        (&misnamed, "localhost", "ca_path='other.crt'", false),
        (&misnamed, "localhost", "validate_certs=false", true),
        (&signed, "localhost", "ca_path='ca.crt'", true),
    ] {
        let url = format!("https://{host}:{}/lines", server.port);
        let lines = format!("q('url', '{url}', errors='ignore', {options})");
        tasks.push(json!({"assert": {"that": format!("({lines} == ['a', 'b']) == {is_trusted}")}}));
    }
    let play = json!([{"hosts": "localhost", "gather_facts": false, "tasks": tasks}]);
    project.write("site.yml", play.to_string());
    project.kkvars("run site.yml -i localhost, -c local").success();
    Outcome::from(project.command(ansible).arg("site.yml").output().unwrap()).success();
}

#[test_with::executable(openssl)]
#[test]
fn https_goes_through_a_tunnel_and_keeps_its_password_from_http() {
    let (project, proxy, plain) = (Project::new(&[]), Server::start(None), Server::start(None));
    let port = serve_tls(&project, "own", "-subj /CN=a -addext subjectAltName=IP:127.0.0.1").port;
    let env = [("https_proxy", &*proxy.url("")), ("SSL_CERT_FILE", "own.crt")];
    let get =
        |path: &str| fetch_with(&project, &format!("https://127.0.0.1:{port}{path}"), LOGIN, &env);
    assert_eq!(get("/basic").json(), json!(["welcome"]));
    assert!(proxy.take_requests().starts_with(&format!("CONNECT 127.0.0.1:{port} ")));
    get(&format!("/moved?{}", plain.url("/basic"))).fails_with(&["401"]);
    assert!(!plain.take_requests().contains(BASIC));
}
