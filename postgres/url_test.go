package postgres

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/testing/pgtest"
)

func TestURLsThatPsqlTakes(t *testing.T) {
	t.Parallel()
	plain := pgtest.Dedicated(t).URL()
	u := must(url.Parse(plain))(t)
	password, _ := u.User.Password()
	for _, address := range []string{
		plain + "&keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=1000",
		plain + "&keepalives=0&gssencmode=disable&gsslib=gssapi&gssdelegation=0&sslcompression=0&requiressl=0&requirepeer=postgres",
		plain + "&client_encoding=auto&load_balance_hosts=random&replication=0&ssl_min_protocol_version=TLSv1.2&sslcrl=missing.crl",
		plain + "&host=db.invalid&hostaddr=127.0.0.1",
		fmt.Sprintf("postgresql://weir:%s@/postgres?hostaddr=127.0.0.1&port=%s", password, u.Port()),
		fmt.Sprintf("hostaddr=127.0.0.1 port=%s user=weir password=%s dbname=postgres", u.Port(), password),
		fmt.Sprintf("host=a.invalid,b.invalid hostaddr=127.0.0.1,127.0.0.1 port=%s user=weir password=%s dbname=postgres", u.Port(), password),
	} {
		insert(t, connect(t, address), newTasks(1))
	}
	var name string
	check(t, connect(t, plain+"&fallback_application_name=shop").read(t.Context(), query("show application_name").into(&name)))
	if name != "shop" {
		t.Errorf("the application's name is %q", name)
	}
	for parameters, want := range map[string]string{
		"gssencmode=require": "gssencmode", "requiressl=1": "requiressl", "sslmode=prefer&requiressl=1": "refused TLS",
		"keepalives_idle=soon": "keepalives_idle", "ssl_min_protocol_version=2": "TLSv1.2", "hostaddr=127.0.0.1,127.0.0.1": "2 addresses",
		"requirepeer=postgres&host=" + t.TempDir(): "requirepeer",
	} {
		if _, err := Connect(t.Context(), plain+"&"+parameters); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", parameters, err, want)
		}
	}
}

func TestPGREQUIRESSLRefusesAServerWithoutTLS(t *testing.T) {
	u := must(url.Parse(pgtest.URL(t)))(t)
	parameters := u.Query()
	parameters.Del("sslmode")
	u.RawQuery = parameters.Encode()
	t.Setenv("PGREQUIRESSL", "1")
	if _, err := Connect(t.Context(), u.String()); err == nil || !strings.Contains(err.Error(), "refused TLS") {
		t.Errorf("got %v, want an error about TLS", err)
	}
	connect(t, u.String()+"&sslmode=disable")
	t.Setenv("PGSSLMODE", "prefer")
	connect(t, u.String())
}

func TestTLSParametersAreObeyed(t *testing.T) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(7), Subject: pkix.Name{CommonName: "db"}, DNSNames: []string{"db.invalid"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
	}
	certificate := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)))(t)
	asPEM := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	save := func(name, text string) string {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	revoking := func(serial int64) string {
		return save("0a1b2c3d.r0", asPEM("X509 CRL", must(x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
			Number: big.NewInt(1), RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: big.NewInt(serial), RevocationTime: time.Now()}},
		}, certificate, key))(t)))
	}
	cluster := pgtest.Dedicated(t, "ssl_max_protocol_version=TLSv1.2")
	check(t, cluster.ServeTLS(asPEM("CERTIFICATE", certificate.Raw), asPEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key))(t))))
	verified := cluster.URL() + "&sslmode=verify-full&host=db.invalid&hostaddr=127.0.0.1&sslrootcert=" + save("root.crt", asPEM("CERTIFICATE", certificate.Raw))
	connect(t, verified+"&sslcrl="+revoking(8))
	for parameters, want := range map[string]string{
		"sslcrl=" + revoking(7): "revoked", "sslcrldir=" + filepath.Dir(revoking(7)): "revoked",
		"ssl_min_protocol_version=TLSv1.3": "protocol version", "host=other.invalid": "not other.invalid",
	} {
		if _, err := Connect(t.Context(), verified+"&"+parameters); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", parameters, err, want)
		}
	}

	home := t.TempDir()
	t.Setenv("HOME", home)
	check(t, os.Mkdir(filepath.Join(home, ".postgresql"), 0o700))
	check(t, os.Rename(revoking(7), filepath.Join(home, ".postgresql", "root.crl")))
	connect(t, verified+"&sslcrl="+revoking(8))
	if _, err := Connect(t.Context(), verified); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("with the default list: got %v, want that the certificate is revoked", err)
	}
}
