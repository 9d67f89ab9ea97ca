package diagnose

var (
	ssh  = packages{"golang.org/x/crypto/ssh"}
	sftp = packages{"github.com/pkg/sftp"}

	sshReadLoop = ssh.funcs("(*handshakeTransport).readLoop")
	sshReader   = []helper{{in: sshReadLoop, link: anyOne}}
)

const (
	whatSSHHandshake = "waiting for the SSH handshake"

	fixSSHHandshake = "ClientConfig.Timeout covers only the TCP connect: dial yourself, call SetDeadline on the connection around ssh.NewClientConn, and then clear it"
	fixSSHCall      = "close the ssh.Client when the context ends, with context.AfterFunc: ClientConfig.Timeout covers only the TCP connect, and nothing after it has a timeout"
)

var sshRules = libraryRows(
	rule{library: "x/crypto/ssh", in: ssh.funcs("*"), protocol: SSH, span: ends, honours: No, conn: shared},
	rule{on: onDial, what: "connecting to an SSH server", conn: exclusive, fix: "set ClientConfig.Timeout"},
	rule{
		in: ssh.funcs("NewServerConn"), on: onRead | onChannel, kind: NetRead, what: "waiting for an SSH client to log in", inbound: true,
		fix: "call SetDeadline on the connection around ssh.NewServerConn, and then clear it",
	},
	rule{in: ssh.funcs("NewClientConn"), on: onSocket, what: whatSSHHandshake, conn: exclusive, fix: fixSSHHandshake},
	rule{
		in: ssh.funcs("NewClientConn"), on: onChannel, kind: NetRead, what: whatSSHHandshake, conn: exclusive, fix: fixSSHHandshake,
		helpers: []helper{{in: sshReadLoop, link: started}},
	},
	rule{on: onWrite, what: "sending on an SSH connection", fix: fixSSHCall},
	rule{in: ssh.funcs("(*window).reserve"), on: onCond, kind: NetWrite, what: "waiting for the other end of an SSH channel to read", helpers: sshReader, fix: fixSSHCall},
	rule{
		in: ssh.funcs("(*Client).DialContext"), on: onSelect, kind: NetDial, what: "connecting through an SSH tunnel", honours: Yes, helpers: sshReader,
		fix: "give the context a deadline",
	},
	rule{
		in: ssh.funcs("(*mux).openChannel", "(*mux).SendRequest", "(*channel).SendRequest"), on: onChannel,
		kind: NetRead, what: "waiting for the SSH server's answer", helpers: sshReader, fix: fixSSHCall,
	},
	rule{
		in: ssh.funcs("(*Session).Output", "(*Session).CombinedOutput"), on: onChannel,
		kind: NetRead, what: "waiting for a remote command to end", span: endsUnlessPoll, helpers: sshReader, fix: fixSSHCall,
	},
	rule{
		in: ssh.funcs("(*Session).Wait", "(*mux).Wait", "(*channel).ReadExtended"), on: onChannel | onCond,
		kind: NetRead, what: "waiting on an open SSH connection or session", span: endless, helpers: sshReader, fix: fixSSHCall,
	},
	rule{in: ssh.funcs("(*tcpListener).Accept", "(*unixListener).Accept", "DiscardRequests"), on: onChannel, span: plumbing},
)

var sftpRules = libraryRows(
	rule{library: "pkg/sftp", protocol: SSH, kind: NetRead, span: ends, honours: No, conn: shared, helpers: sshReader, fix: fixSSHCall},
	rule{in: sftp.funcs("(*clientConn).Wait"), on: onChannel, what: "waiting on an open SFTP connection", span: endless},
	rule{in: sftp.funcs("(*Client).ReadDirContext"), on: onSelect, what: "waiting for the SFTP server's answer", honours: NotKnown},
	rule{in: sftp.funcs("(*Client).*", "(*File).*"), on: onChannel | onWaitGroup, what: "waiting for the SFTP server's answer"},
	rule{over: "x/crypto/ssh", in: sftp.funcs("NewClient*"), what: "waiting for the SFTP server to start"},
)
