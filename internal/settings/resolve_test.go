package settings

import (
	"testing"

	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

func TestModesFollowOverrides(t *testing.T) {
	type policies = map[string]guard.Policy
	const anyMode = `dependencies."*".mode`
	rate := guard.RatePolicy{Limit: 5}
	observed := policies{"": {Mode: guard.Observe}, "api": {Rate: rate}}
	for name, c := range map[string]struct {
		declared  policies
		overrides Overrides
		want      guard.Mode
	}{
		"inherited":           {observed, nil, guard.Observe},
		"its own":             {policies{"": {Mode: guard.Off}, "api": {Mode: guard.Enforce, Rate: rate}}, nil, guard.Enforce},
		"on for all":          {observed, Overrides{{Key: anyMode, Value: "on"}}, guard.Enforce},
		"off for all":         {policies{"api": {Rate: rate}}, Overrides{{Key: anyMode, Value: "off"}}, guard.Off},
		"its own beats all":   {policies{"api": {Mode: guard.Enforce, Rate: rate}}, Overrides{{Key: anyMode, Value: "off"}}, guard.Enforce},
		"a control of all":    {policies{"api": {Rate: rate}}, Overrides{{Key: `dependencies."*".rate.mode`, Value: "observe"}}, guard.Observe},
		"in a table":          {observed, Overrides{{Key: "dependencies.api", Value: `{ mode = "on" }`}}, guard.Enforce},
		"in a table for all":  {observed, Overrides{{Key: `dependencies."*"`, Value: `{ mode = "on" }`}}, guard.Enforce},
		"named, and then all": {policies{"": {Rate: rate}}, Overrides{{Key: "dependencies.api.mode", Value: "on"}, {Key: anyMode, Value: "off"}}, guard.Enforce},
	} {
		f := Resolve(Declarations{named("a", Values{Protection: c.declared})}, c.overrides)
		testenv.Equal(t, name, guard.ResolvePolicy(f.ProtectionOf("api")).Rate.Mode, c.want)
	}
}

func TestAnOverrideForAllReachesADependencyWhoseModeIsOverridden(t *testing.T) {
	declared := named("a", Values{Protection: map[string]guard.Policy{"": {Rate: guard.RatePolicy{Limit: 100}}}})
	f := Resolve(Declarations{declared}, Overrides{{Key: "dependencies.api.mode", Value: "on"}, {Key: `dependencies."*".rate.limit`, Value: "2"}})
	testenv.Equal(t, "the limit", f.ProtectionOf("api").Rate.Limit, 2)
}

func TestALongerRetentionIsNotCutShortByADeclaredOne(t *testing.T) {
	const day = duration.Day
	declared := Declarations{named("a", Values{Retention: Retention{Named: day}})}
	for key, want := range map[string]Retention{
		"retention.succeeded": {Succeeded: 90 * day, Named: 90 * day},
		"retention.named":     {Succeeded: DefaultRetention, Named: 90 * day},
	} {
		testenv.Equal(t, key, Resolve(declared, Overrides{{Key: key, Value: "90d"}}).Retention, want)
	}
}

func TestNamingAFileReplacesWhatItDeclaredUnderItsPath(t *testing.T) {
	file := Source{Kind: File, Name: "/app/weir.toml", Target: "/app/weir.toml", Host: "a"}
	shop, blog := file, file
	shop.Kind, shop.Name, blog.Kind, blog.Name = Named, "shop", Named, "blog"
	testenv.Equal(t, "the file before it was named", shop.Same(&file), true)
	testenv.Equal(t, "another name", shop.Same(&blog), false)
}
