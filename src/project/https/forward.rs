//! Requests for a proxy to forward, which start `GET http://host/path`.
//!
//! ureq would ask the proxy for a tunnel, which most refuse for plain HTTP. So ureq is given the
//! proxy as its server, and the real one is put into the request's first line on the way out.

use std::io;

use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, NextTimeout, Transport,
};

const METHOD: &[u8] = b"GET ";

#[derive(Debug)]
pub(super) struct ForwardConnector {
    /// The real server, as `http://host:port`. Without one, requests pass as they are.
    pub origin: Option<String>,
}

impl<In: Transport> Connector<In> for ForwardConnector {
    type Out = Either<In, Forward<In>>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        connection: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(connection) = connection else { return Ok(None) };
        Ok(Some(match self.origin.clone() {
            None => Either::A(connection),
            origin => Either::B(Forward { connection, origin }),
        }))
    }
}

/// A connection for one request.
#[derive(Debug)]
pub(super) struct Forward<T> {
    connection: T,
    /// Until it has been sent.
    origin: Option<String>,
}

impl<T: Transport> Transport for Forward<T> {
    fn transmit_output(&mut self, length: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let Some(origin) = self.origin.take() else {
            return self.connection.transmit_output(length, timeout);
        };
        let output = self.connection.buffers().output();
        let request = [METHOD, origin.as_bytes(), &output[METHOD.len()..length]].concat();
        match output.get_mut(..request.len()) {
            Some(room) => room.copy_from_slice(&request),
            None => return Err(io::Error::other("the request is too long").into()),
        }
        self.connection.transmit_output(request.len(), timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.connection.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.connection.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.connection.is_open()
    }

    fn is_tls(&self) -> bool {
        self.connection.is_tls()
    }
}
