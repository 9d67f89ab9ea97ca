package endpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net"
	"strings"
	"testing"
)

func TestAdviceFitsTheError(t *testing.T) {
	for want, err := range map[string]error{
		"credentials do not follow a redirect": &ResponseError{StatusCode: 401, RedirectedTo: "https://login.example"},
		"if a proxy is in between":             &ResponseError{StatusCode: 502},
		"check that this is the pprof port":    &ResponseError{StatusCode: 405},
		"check the host's name":                &net.OpError{Op: "dial", Err: &net.DNSError{Name: "billing"}},
		"use a name that the certificate has":  x509.HostnameError{Certificate: new(x509.Certificate), Host: "billing"},
		"check the server's certificate":       &tls.CertificateVerificationError{Err: errors.New("expired")},
		"run as a user who may connect":        &net.OpError{Op: "dial", Err: fs.ErrPermission},
	} {
		if got := Advise(new(guard).conceal(err)); !strings.HasPrefix(got.Error(), err.Error()+"; "+want) || !errors.Is(got, err) {
			t.Errorf("got %q, want the advice %q", got, want)
		}
	}
	if err := new(guard).conceal(context.DeadlineExceeded); Advise(err).Error() != err.Error() {
		t.Errorf("a timeout is for the caller to explain: got %v", Advise(err))
	}
}
