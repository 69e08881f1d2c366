//! A small HTTP server on loopback, which lasts as long as the test program.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

/// Starts one, and gives its URL. `answer` gets a request's head, and gives the whole response.
pub fn serve(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            // A client that has given up is no fault of the server's.
            let _ = stream.write_all(answer(&head.join("\n")).as_bytes());
        }
    });
    url
}

/// `status` may be followed by lines of headers.
pub fn response(status: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}
