package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/endpoint"
)

// access is the flags that hold credentials, or name files that do.
type access struct {
	headers       []string
	ca, cert, key string
}

func (a access) load(opts *endpoint.Options) (err error) {
	if opts.Header, err = a.header(); err == nil {
		opts.TLS, err = a.tlsConfig()
	}
	return err
}

func (a access) header() (http.Header, error) {
	header := http.Header{}
	for _, arg := range a.headers {
		lines := []string{arg}
		if path, ok := strings.CutPrefix(arg, "@"); ok {
			all, err := readLines(path)
			if err != nil {
				return nil, fmt.Errorf("--header: %w; name a file with one 'Name: value' on each line", err)
			}
			lines = slices.DeleteFunc(all, func(line string) bool { return line == "" })
		}
		// A header with no value is refused: it is what the shell leaves of one that was not quoted.
		headerLine := regexp.MustCompile(`^([\w!#$%&'*+.^|~-]+):\s*(\S[^\x00-\x08\x0a-\x1f]*)$`)
		for _, line := range lines {
			m := headerLine.FindStringSubmatch(strings.TrimSpace(line))
			if m == nil {
				return nil, errors.New("--header is not a name and a value; write it in quotes, as 'Authorization: Bearer TOKEN'")
			}
			header.Add(m[1], m[2])
		}
	}
	return header, nil
}

func (a access) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if a.ca != "" {
		pem, err := os.ReadFile(a.ca)
		if err != nil {
			return nil, fmt.Errorf("--ca: %w; name a file of PEM certificates", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca: %s has no certificate; name a file of PEM certificates", a.ca)
		}
	}
	if a.cert != "" || a.key != "" {
		pair, err := tls.LoadX509KeyPair(cmp.Or(a.cert, a.key), cmp.Or(a.key, a.cert))
		if err != nil {
			return nil, fmt.Errorf("loading the client certificate: %w; give --cert and --key a matching pair of PEM files", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
