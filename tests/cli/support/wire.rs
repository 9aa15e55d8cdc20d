use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use cotter_wire::{Answer, Decoder, Event, Frame, Hello, Message, Request, Verb};

use super::{DEADLINE, World};

/// A connection to a holder that keeps all that it is sent.
pub struct Wire {
    pub socket: UnixStream,
    pub events: Vec<Event>,
    pub output: Vec<u8>,
    answer: Option<Answer>,
    decoder: Decoder,
}

impl Wire {
    pub fn open(world: &World, session: &str) -> Self {
        let socket = world.folder(session).socket().unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        Self { socket, events: vec![], output: vec![], answer: None, decoder: Decoder::default() }
    }

    #[track_caller]
    pub fn ask(&mut self, verb: Verb) -> Answer {
        let mut frame = Vec::new();
        cotter_wire::put_json(&mut frame, &Request { id: 1, verb }).unwrap();
        self.exchange(&frame)
    }

    #[track_caller]
    pub fn exchange(&mut self, bytes: &[u8]) -> Answer {
        self.socket.write_all(bytes).unwrap();
        self.until(|wire| wire.answer.is_some());
        self.answer.take().unwrap()
    }

    #[track_caller]
    pub fn hello(&mut self) -> Hello {
        match self.ask(Verb::Hello) {
            Answer::Hello(hello) => *hello,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    pub fn until(&mut self, is_done: impl Fn(&Self) -> bool) {
        let mut buffer = [0; 16 << 10];
        while !is_done(self) {
            match self.decoder.next_frame().unwrap() {
                Some(Frame::Chunk(bytes)) => self.output.extend(bytes),
                Some(Frame::Json(json)) => match serde_json::from_slice(json).unwrap() {
                    Message::Event(event) => self.events.push(event),
                    Message::Reply(reply) => self.answer = Some(reply.answer),
                },
                None => {
                    let count = self.socket.read(&mut buffer).unwrap();
                    assert!(count > 0, "the holder hung up after {:?}", self.events);
                    self.decoder.push(&buffer[..count]);
                }
            }
        }
    }
}
