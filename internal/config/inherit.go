package config

import "cmp"

// inherit gives a named table what it leaves out, from the table "*". The queue itself does that for
// protection and for the defaults of tasks.
func (f *File) inherit(k key, d *Dependency) {
	all := f.Dependencies[anyName]
	d.Criticality, d.SigningSecret = cmp.Or(d.Criticality, all.Criticality), cmp.Or(d.SigningSecret, all.SigningSecret)
	if !f.has(k.With("signingSecret")) && !f.has(k.With("tenantSigningSecrets")) {
		d.TenantSigningSecrets = all.TenantSigningSecrets
	}
	if !f.has(k.With("statuses")) {
		d.Statuses = all.Statuses
	}
}
