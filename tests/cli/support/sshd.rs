//! Debian's real sshd on loopback.

use std::net::TcpListener;
use std::path::Path;
use std::process::Child;

use cotter_os::process::descendants;
use cotter_os::signals::SIGKILL;

use super::{World, until};

pub struct Sshd(Child);

impl Sshd {
    /// `near` knows it as `box`. Neither end reads the real user's files: each has a password file of its own.
    pub fn start(near: &World, far: &World, passphrase: &str) -> Self {
        Self::start_at("127.0.0.1", &Default::default(), near, far, passphrase)
    }

    /// Each end runs behind its own words, which put it on a network.
    pub fn start_at(
        address: &str,
        [near_entry, entry]: &[String; 2],
        near: &World,
        far: &World,
        passphrase: &str,
    ) -> Self {
        let debian = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/debian/usr");
        assert!(
            debian.join("sbin/sshd").exists(),
            "sshd is not unpacked; run scripts/debian-tools"
        );
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let ([near_root, root], debian) =
            ([near, far].map(|world| world.path("").display().to_string()), debian.display());
        let disguise = |world: &World, root: &str| {
            world.run("echo \"tester:x:$(id -u):$(id -g)::$HOME:/bin/sh\nsshd:x:65534:65534::/:/bin/false\" >../passwd; echo \"tester:x:$(id -g):\" >../group");
            format!(
                "export LD_LIBRARY_PATH=$(echo {debian}/lib/*-linux-*) LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD={root}passwd NSS_WRAPPER_GROUP={root}group"
            )
        };
        near.run(&format!("ssh-keygen -qt ed25519 -N '{passphrase}' -f ../key; ssh-keygen -qt ed25519 -N '' -f {root}key; echo box $(cat {root}key.pub) >../known"));
        let settings = format!(
            "HostName {address}\nPort {port}\nHostKeyAlias box\nUser tester\nIdentityFile {near_root}key\nIdentitiesOnly yes\nUserKnownHostsFile {near_root}known\nRequestTTY force\n"
        );
        near.install(
            "ssh",
            &format!(
                "{}\nexec {near_entry} /usr/bin/ssh -F {} \"$@\"",
                disguise(near, &near_root),
                near.write("ssh_config", settings).display()
            ),
        );
        let settings = format!(
            "ListenAddress {address}:{port}\nHostKey {root}key\nAuthorizedKeysFile {near_root}key.pub\nStrictModes no\nUsePAM no\nPidFile none\n\
            PasswordAuthentication no\nKbdInteractiveAuthentication no\nSetEnv COTTER_HOME={root}state PATH={root}bin:/usr/bin:/bin\n"
        );
        let script = format!(
            "{}; exec {entry} {debian}/sbin/sshd -D -E ../sshd.log -f {}",
            disguise(far, &root),
            far.write("sshd_config", settings).display()
        );
        let sshd = Self(far.shell(&script).spawn().unwrap());
        until(|| far.run("cat ../sshd.log; true"), |log| log.contains("Server listening"));
        sshd
    }

    /// Each connection's own process.
    pub fn connections(&self) -> Vec<u32> {
        let is_sshd = |pid: &u32| {
            std::fs::read_to_string(format!("/proc/{pid}/comm"))
                .is_ok_and(|name| name.starts_with("sshd"))
        };
        descendants(self.0.id()).into_iter().filter(is_sshd).collect()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.connections().into_iter().for_each(|pid| _ = cotter_os::process::signal(pid, SIGKILL));
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
