package postgres

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// revocations are lists of certificates that are no longer to be trusted.
type revocations []*x509.RevocationList

// defaultRevocations is the file that libpq reads if none is named, or "" if it is not there.
func defaultRevocations() string {
	home, err := os.UserHomeDir()
	path := filepath.Join(home, ".postgresql", "root.crl")
	if runtime.GOOS == "windows" {
		home, err = os.UserConfigDir()
		path = filepath.Join(home, "postgresql", "root.crl")
	}
	if _, missing := os.Stat(path); err != nil || missing != nil {
		return ""
	}
	return path
}

// readRevocations reads sslcrl and sslcrldir, either of which may be empty. Like libpq, it ignores one that does not exist.
func readRevocations(file, dir string) (revocations, error) {
	paths := []string{file}
	if dir != "" {
		hashed, _ := fs.Glob(os.DirFS(dir), "*.r[0-9]*") // the names that "openssl rehash" gives; the pattern is valid
		for _, name := range hashed {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	var lists revocations
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "X509 CRL" {
				continue
			}
			list, err := x509.ParseRevocationList(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("reading the revocation list %s: %w", path, err)
			}
			lists = append(lists, list)
		}
	}
	return lists, nil
}

func (r revocations) check(state tls.ConnectionState) error {
	for _, list := range r {
		for _, certificate := range state.PeerCertificates {
			for _, entry := range list.RevokedCertificateEntries {
				if entry.SerialNumber.Cmp(certificate.SerialNumber) == 0 && bytes.Equal(list.RawIssuer, certificate.RawIssuer) {
					return fmt.Errorf("the certificate of %s has been revoked", certificate.Subject)
				}
			}
		}
	}
	return nil
}
