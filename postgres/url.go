package postgres

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// libpqParameters are those that psql takes and pgx would pass on to the server,
// which refuses them. Each has the name of its environment variable, if any.
var libpqParameters = map[string]string{
	"hostaddr": "PGHOSTADDR", "fallback_application_name": "",
	"keepalives": "", "keepalives_idle": "", "keepalives_interval": "", "keepalives_count": "",
	"requiressl": "", "sslcrl": "PGSSLCRL", "sslcrldir": "PGSSLCRLDIR",
	"ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION", "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
	"gssencmode": "PGGSSENCMODE", "requirepeer": "PGREQUIREPEER",

	// These are ignored: no check depends on them. The store has its own deadlines, and needs the one primary.
	"tcp_user_timeout": "", "load_balance_hosts": "", "replication": "", "sslcompression": "", "sslkeylogfile": "",
	"gsslib": "", "gssdelegation": "", "scram_client_key": "", "scram_server_key": "",
	"oauth_issuer": "", "oauth_client_id": "", "oauth_client_secret": "", "oauth_scope": "",
}

// parseURL reads a connection string as libpq does.
func parseURL(url string) (*pgxpool.Config, error) {
	config, given, err := splitURL(url)
	if err != nil {
		return nil, err
	}
	addresses := strings.Split(given["hostaddr"], ",")
	if given["hostaddr"] != "" && !isTCP(config.ConnConfig.Host) { // there is no host name, so pgx chose the local socket
		if config, given, err = splitURL(withParameter(url, "host", given["hostaddr"])); err != nil {
			return nil, err
		}
	}
	c := &config.ConnConfig.Config
	if c.RuntimeParams["application_name"] == "" && given["fallback_application_name"] != "" {
		c.RuntimeParams["application_name"] = given["fallback_application_name"]
	}
	// pgx has an entry for each host, and a second where TLS is optional.
	hosts := append([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks...)
	if given["hostaddr"] != "" {
		err = useAddresses(hosts, addresses)
	}
	if requiresTLS(hosts, given) {
		hosts = slices.DeleteFunc(hosts, func(h *pgconn.FallbackConfig) bool { return h.TLSConfig == nil && isTCP(h.Host) })
	}
	if err := cmp.Or(err, refuseUnsupported(hosts, given), restrictTLS(hosts, given), setKeepAlive(c, given)); err != nil {
		return nil, err
	}
	c.Host, c.Port, c.TLSConfig, c.Fallbacks = hosts[0].Host, hosts[0].Port, hosts[0].TLSConfig, hosts[1:]
	return config, nil
}

// splitURL returns what pgx makes of a connection string, and apart from that the [libpqParameters].
func splitURL(url string) (*pgxpool.Config, map[string]string, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx quotes the string, and cannot always find the password in a malformed one.
		return nil, nil, errors.New("the connection string, or a file that it names, is not valid: " +
			"write postgres://user:password@host:port/database?name=value, with special characters percent-encoded")
	}
	given := map[string]string{}
	for name, variable := range libpqParameters {
		given[name] = cmp.Or(config.ConnConfig.RuntimeParams[name], os.Getenv(variable))
		delete(config.ConnConfig.RuntimeParams, name)
	}
	return config, given, nil
}

// withParameter takes a value that needs no quoting.
func withParameter(url, name, value string) string {
	separator := " "
	if strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://") {
		url, separator = strings.TrimRight(url, "?&"), "?"
		if strings.Contains(url, "?") {
			separator = "&"
		}
	}
	return url + separator + name + "=" + value
}

// requiresTLS obeys requiressl and its variable. As in libpq, the variable gives way to PGSSLMODE, and to sslmode=disable.
func requiresTLS(hosts []*pgconn.FallbackConfig, given map[string]string) bool {
	if given["requiressl"] != "" {
		return given["requiressl"] == "1"
	}
	return os.Getenv("PGREQUIRESSL") == "1" && os.Getenv("PGSSLMODE") == "" &&
		slices.ContainsFunc(hosts, func(h *pgconn.FallbackConfig) bool { return h.TLSConfig != nil })
}

func isTCP(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	return network == "tcp"
}

// useAddresses has each host reached at its address. Its name remains for the check of its certificate.
func useAddresses(hosts []*pgconn.FallbackConfig, addresses []string) error {
	var groups [][]*pgconn.FallbackConfig
	for i, h := range hosts {
		if i == 0 || h.Host != hosts[i-1].Host || h.Port != hosts[i-1].Port || (h.TLSConfig == nil) == (hosts[i-1].TLSConfig == nil) ||
			len(groups[len(groups)-1]) == 2 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], h)
	}
	if len(groups) != len(addresses) {
		return fmt.Errorf("hostaddr has %d addresses for %d hosts", len(addresses), len(groups))
	}
	for i, group := range groups {
		for _, h := range group {
			h.Host = cmp.Or(addresses[i], h.Host)
		}
	}
	return nil
}

// refuseUnsupported lets no demand for security go unmet.
func refuseUnsupported(hosts []*pgconn.FallbackConfig, given map[string]string) error {
	switch {
	case len(hosts) == 0:
		return errors.New("requiressl=1 contradicts sslmode=disable")
	case given["gssencmode"] == "require":
		return errors.New("gssencmode=require is not supported: encrypt with sslmode=verify-full instead")
	case given["requirepeer"] != "" && slices.ContainsFunc(hosts, func(h *pgconn.FallbackConfig) bool { return !isTCP(h.Host) }):
		return errors.New("requirepeer is not supported: leave it out, and keep the socket in a folder that only the server can write to")
	}
	return nil
}

var tlsVersions = map[string]uint16{
	"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

func restrictTLS(hosts []*pgconn.FallbackConfig, given map[string]string) error {
	oldest, knowsOldest := tlsVersions[strings.ToLower(given["ssl_min_protocol_version"])]
	newest, knowsNewest := tlsVersions[strings.ToLower(given["ssl_max_protocol_version"])]
	if !knowsOldest || !knowsNewest {
		return errors.New("ssl_min_protocol_version and ssl_max_protocol_version must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
	}
	file, dir := given["sslcrl"], given["sslcrldir"]
	verifies := slices.ContainsFunc(hosts, func(h *pgconn.FallbackConfig) bool { return h.TLSConfig != nil && h.TLSConfig.RootCAs != nil })
	if verifies && file == "" && dir == "" {
		file = defaultRevocations()
	}
	revoked, err := readRevocations(file, dir)
	for _, h := range hosts {
		if h.TLSConfig != nil {
			h.TLSConfig.MinVersion, h.TLSConfig.MaxVersion, h.TLSConfig.VerifyConnection = oldest, newest, revoked.check
		}
	}
	return err
}

func setKeepAlive(c *pgconn.Config, given map[string]string) error {
	numbers := map[string]int{"keepalives": 1, "keepalives_idle": 0, "keepalives_interval": 0, "keepalives_count": 0}
	for name := range numbers {
		if given[name] == "" {
			continue
		}
		n, err := strconv.Atoi(given[name])
		if err != nil {
			return fmt.Errorf("%s must be a whole number, not %q", name, given[name])
		}
		numbers[name] = max(n, 0)
	}
	dialer := net.Dialer{KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   numbers["keepalives"] != 0,
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
		Count:    numbers["keepalives_count"],
	}}
	c.DialFunc = dialer.DialContext
	return nil
}
