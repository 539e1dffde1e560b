// Package testenv decides what happens to a test whose tools are not installed.
package testenv

import (
	"os"
	"testing"
)

// Missing ends a test that cannot run without what. It skips the test or, if
// WEIR_TEST_REQUIRE is 1, as it is in CI, fails it.
func Missing(t testing.TB, what, howToEnable string) {
	t.Helper()
	if os.Getenv("WEIR_TEST_REQUIRE") == "1" {
		t.Fatalf("this test needs %s, and WEIR_TEST_REQUIRE=1 forbids skipping it: %s", what, howToEnable)
	}
	t.Skipf("this test needs %s: %s", what, howToEnable)
}
