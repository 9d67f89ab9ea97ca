package endpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"github.com/stuckdump/stuckdump/stackdump"
)

// Advise adds the next step to an error of Fetch, and returns any other error as it is.
func Advise(err error) error {
	if !has[*concealedError](err) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	// The parser's own advice is for someone who holds a file.
	cause, _, _ := strings.Cut(err.Error(), "; ")
	text := err.Error() + "; " + afterTransport(err)
	if errors.Is(err, stackdump.ErrTooLarge) {
		text = cause + "; pprof sends no such thing, so check the address, or save a dump to a file and open that"
	} else if wrong, ok := errors.AsType[*ResponseError](err); ok {
		text = cause + "; " + afterResponse(wrong)
	}
	return &concealedError{text, err}
}

func afterResponse(wrong *ResponseError) string {
	const credentials = "pass credentials with --header, or as user:password@ in the URL"
	switch code := wrong.StatusCode; {
	case wrong.RedirectedTo != "":
		return "credentials do not follow a redirect, so name that address if it is the process, or pass a login's token or cookie with --header"
	case code == http.StatusOK:
		return "check that this is the pprof port, and if it wants a login, " + credentials
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return credentials + ", and check that they are still valid"
	case code == http.StatusNotFound:
		return `check the port and any path prefix, and that the program imports _ "net/http/pprof"; or use --pid`
	case code == http.StatusBadRequest:
		return "if this port speaks TLS, write https://"
	case code >= http.StatusInternalServerError:
		return "if a proxy is in between, reach the process's own pprof port; or use --pid"
	}
	return "check that this is the pprof port"
}

func afterTransport(err error) string {
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case has[*net.DNSError](err):
		return "check the host's name"
	case has[x509.HostnameError](err):
		return "use a name that the certificate has"
	case has[x509.UnknownAuthorityError](err):
		return "pass the certificate of its authority with --ca"
	case has[*tls.CertificateVerificationError](err):
		return "check the server's certificate, this machine's clock and --ca"
	case has[tls.RecordHeaderError](err), errors.Is(err, http.ErrSchemeMismatch):
		return "this port does not speak TLS, so write http://"
	case op != nil && op.Op == "remote error":
		return "if the server wants a client certificate, pass one that it trusts with --cert and --key"
	case errors.Is(err, fs.ErrPermission):
		return "run as a user who may connect to it"
	case op != nil && op.Op == "dial":
		return "check that the process is running and serves net/http/pprof at this address, or use --pid"
	}
	return "check that this is the pprof port, whether it takes http:// or https://, and that the process is still running"
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
