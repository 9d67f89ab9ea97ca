package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	ssh  = packages{"golang.org/x/crypto/ssh"}
	sftp = packages{"github.com/pkg/sftp"}

	sshReadLoop = ssh.funcs("(*handshakeTransport).readLoop")
	sshReader   = []Helper{{In: sshReadLoop, Tie: AnyOne}}
)

const whatSSHHandshake = "waiting for the SSH handshake"

var (
	fixSSHHandshake = limit("dial the connection yourself, and set a deadline on it for as long as ssh.NewClientConn takes", "ClientConfig.Timeout")
	fixSSHCall      = limit("close the ssh.Client from a timer", "ClientConfig.Timeout")
)

var sshRules = libraryRows(
	Rule{Library: "x/crypto/ssh", In: ssh.funcs("*"), Protocol: diagnose.SSH, Span: Ends, Honours: diagnose.No, Conn: Shared},
	Rule{On: OnDial, What: "connecting to an SSH server", Conn: Exclusive, Fix: limit("set ClientConfig.Timeout", "")},
	Rule{
		In: ssh.funcs("NewServerConn"), On: OnRead | OnChannel, Kind: diagnose.NetRead, What: "waiting for an SSH client to log in", Inbound: true,
		Fix: limit("set a deadline on the connection for as long as ssh.NewServerConn takes", ""),
	},
	Rule{In: ssh.funcs("NewClientConn"), On: OnSocket, What: whatSSHHandshake, Conn: Exclusive, Fix: fixSSHHandshake},
	Rule{
		In: ssh.funcs("NewClientConn"), On: OnChannel, Kind: diagnose.NetRead, What: whatSSHHandshake, Conn: Exclusive, Fix: fixSSHHandshake,
		Helpers: []Helper{{In: sshReadLoop, Tie: Started}},
	},
	Rule{On: OnWrite, What: "sending on an SSH connection", Fix: fixSSHCall},
	Rule{In: ssh.funcs("(*window).reserve"), On: OnCond, Kind: diagnose.NetWrite, What: "waiting for the other end of an SSH channel to read", Helpers: sshReader, Fix: fixSSHCall},
	Rule{
		In: ssh.funcs("(*Client).DialContext"), On: OnSelect, Kind: diagnose.NetDial, What: "connecting through an SSH tunnel", Honours: diagnose.Yes, Helpers: sshReader,
		Fix: limit("give the call a context with a deadline", ""),
	},
	Rule{
		In: ssh.funcs("(*mux).openChannel", "(*mux).SendRequest", "(*channel).SendRequest"), On: OnChannel,
		Kind: diagnose.NetRead, What: "waiting for the SSH server's answer", Helpers: sshReader, Fix: fixSSHCall,
	},
	Rule{
		In: ssh.funcs("(*Session).Output", "(*Session).CombinedOutput"), On: OnChannel,
		Kind: diagnose.NetRead, What: "waiting for a remote command to end", Span: EndsUnlessPoll, Helpers: sshReader, Fix: fixSSHCall,
	},
	Rule{
		In: ssh.funcs("(*Session).Wait", "(*mux).Wait", "(*channel).ReadExtended"), On: OnChannel | OnCond,
		Kind: diagnose.NetRead, What: "waiting on an open SSH connection or session", Span: Endless, Helpers: sshReader, Fix: fixSSHCall,
	},
	Rule{In: ssh.funcs("(*tcpListener).Accept", "(*unixListener).Accept", "DiscardRequests"), On: OnChannel, Span: Plumbing},
)

var sftpRules = libraryRows(
	Rule{Library: "pkg/sftp", Protocol: diagnose.SSH, Kind: diagnose.NetRead, Span: Ends, Honours: diagnose.No, Conn: Shared, Helpers: sshReader, Fix: fixSSHCall},
	Rule{In: sftp.funcs("(*clientConn).Wait"), On: OnChannel, What: "waiting on an open SFTP connection", Span: Endless},
	Rule{In: sftp.funcs("(*Client).ReadDirContext"), On: OnSelect, What: "waiting for the SFTP server's answer", Honours: diagnose.NotKnown},
	Rule{In: sftp.funcs("(*Client).*", "(*File).*"), On: OnChannel | OnWaitGroup, What: "waiting for the SFTP server's answer"},
	Rule{Over: "x/crypto/ssh", In: sftp.funcs("NewClient*"), What: "waiting for the SFTP server to start"},
)
