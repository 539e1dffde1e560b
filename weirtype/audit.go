package weirtype

import "time"

// An AuditEntry says who changed something, and when.
type AuditEntry struct {
	At     time.Time   `json:"at"`              // when the change began
	Action AuditAction `json:"action"`          // what was done
	Target string      `json:"target,omitzero"` // what it was done to: a setting's key, a task's id, a name or a filter
	Detail string      `json:"detail,omitzero"` // more about the change, such as the new value
	Count  int         `json:"count,omitzero"`  // how many tasks were changed
	Reason string      `json:"reason,omitzero"` // why, if the author said
	Author string      `json:"author"`          // a user, a program or a network address
	Via    Interface   `json:"via"`             // how the request reached Weir
}

// An AuditAction is a kind of change that the audit log records. Its text is stored.
type AuditAction string

// The actions.
const (
	AuditSet            AuditAction = "set"
	AuditUnset          AuditAction = "unset"
	AuditForgetSettings AuditAction = "forget-settings"
	AuditEdit           AuditAction = "edit"
	AuditCancel         AuditAction = "cancel"
	AuditReplay         AuditAction = "replay"
	AuditPrune          AuditAction = "prune"
	AuditErase          AuditAction = "erase"
	AuditPause          AuditAction = "pause"
	AuditResume         AuditAction = "resume"
	AuditPauseSchedule  AuditAction = "pause-schedule"
	AuditResumeSchedule AuditAction = "resume-schedule"
	AuditRemoveSchedule AuditAction = "remove-schedule"
	AuditMarkDown       AuditAction = "mark-down"
	AuditMarkUp         AuditAction = "mark-up"
)

// An Interface is a way to use Weir. Its text is stored.
type Interface string

// The interfaces.
const (
	ViaGo        Interface = "go"
	ViaCLI       Interface = "cli"
	ViaAPI       Interface = "api"
	ViaDashboard Interface = "dashboard"
)
