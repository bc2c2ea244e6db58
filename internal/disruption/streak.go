package disruption

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/nodekeel/nodekeel/internal/kit"
)

// ProvingPeriod is the age from which the loss of a machine that has worked is no fault of its template.
const ProvingPeriod = 30 * time.Minute

// Pace holds the settings of a group's or a pool's launch back-off.
type Pace struct {
	// FirstWait doubles with each round, up to LongestWait.
	FirstWait, LongestWait time.Duration
	// LongestHold caps how long a machine that works, but is still on trial, holds back other launches.
	LongestHold time.Duration
	// WaitsAfterFirstRound is set for a pool, because its pods can go to another pool meanwhile.
	// A group has no such fallback, so it replaces the first machines that fail at once.
	WaitsAfterFirstRound bool
}

// Streak counts the failed launches of one spec since a machine last showed that the spec works.
// Time alone does not end it. The exported fields are its stored form, and are for reading only.
type Streak struct {
	pace Pace
	// Spec identifies what is launched. An edit begins a new Streak.
	Spec string `json:"spec"`
	// Rounds counts the failures, where machines that were launched together count once. The last
	// round began to fail at Since, and nothing is launched before Until.
	Rounds int       `json:"rounds"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	// Unstarted counts the machines that never worked, and Died those that worked and were lost within ProvingPeriod.
	Unstarted int `json:"unstarted,omitempty"`
	Died      int `json:"died,omitempty"`
	// Trial is how long a new machine must work to end the streak: clearly longer than those that died.
	// Until then the machine is "on trial".
	Trial time.Duration `json:"trial,omitempty"`
	// Replaced means that a machine launched since the last failure has begun to work.
	Replaced bool `json:"replaced,omitempty"`
	// Cause and Refused are those of the last failure. Within a round, a refusal outranks the others.
	Cause   string `json:"cause"`
	Refused bool   `json:"refused,omitempty"`
}

// LoadStreak reads what [Streak.Record] wrote. It gives a Streak without failures for a record that
// is empty, damaged, about another spec, or would hold launches for longer than any failure can.
func LoadStreak(record, spec string, pace Pace, now time.Time) Streak {
	s := Streak{pace: pace}
	if json.Unmarshal([]byte(record), &s) != nil || s.Spec != spec || !s.Ongoing() ||
		s.Since.After(s.Until) || s.Until.Sub(now) > pace.LongestWait || s.Trial < 0 || s.Trial > ProvingPeriod {
		return Streak{pace: pace, Spec: spec}
	}
	return s
}

// Record returns the value of the annotation that carries the streak over a restart, or "" if none is needed.
func (s *Streak) Record() string {
	if !s.Ongoing() {
		return ""
	}
	text, _ := json.Marshal(s) // It holds only strings, numbers and times from the clock.
	return string(text)
}

// End forgets the failures.
func (s *Streak) End() { *s = Streak{pace: s.pace, Spec: s.Spec} }

// Ongoing reports whether any failure is remembered.
func (s *Streak) Ongoing() bool { return s.Rounds > 0 }

// Failing reports whether the failures are reason enough to slow down. The early death of one machine,
// or of one round of machines in a group, may be bad luck and is not.
func (s *Streak) Failing() bool {
	return s.Rounds > 1 || s.Unstarted > 0 || s.pace.WaitsAfterFirstRound && s.Died > 1
}

// Why describes a streak that is failing.
func (s *Streak) Why() string {
	return fmt.Sprintf("backing off after round %d of failed launches: %s", s.Rounds, s.Cause)
}

// Precedes reports whether the last round failed before a launch. A creation time is rounded down to the second.
func (s *Streak) Precedes(launchedAt time.Time) bool {
	return s.Ongoing() && !launchedAt.Before(s.Since.Truncate(time.Second))
}

// Failure is a launch that gave no working machine, or one that was lost.
type Failure struct {
	Cause      string
	LaunchedAt time.Time
	// Refused means that any launch with this spec would fail too.
	Refused bool
	// Died means that the machine had worked, and was lost at the age of Lived.
	Died  bool
	Lived time.Duration
	// Spare means that no pod had asked for the machine. The next launch then waits no longer than after a first
	// failure, unless it is for a spare too. See [Streak.FullWaitUntil].
	Spare bool
}

// Fail counts a failure, unless it is the loss of a machine that had lived for ProvingPeriod.
func (s *Streak) Fail(f Failure, now time.Time) {
	if f.Died && f.Lived >= ProvingPeriod {
		return
	}
	// An earlier, isolated death whose replacement worked is unrelated to a machine that does not start.
	if !f.Died && !s.Failing() && s.Replaced {
		s.End()
	}
	waiting := now.Before(s.Until)
	newRound := !s.Ongoing() || !waiting && s.Precedes(f.LaunchedAt)
	if newRound {
		s.Rounds, s.Since, s.Replaced = s.Rounds+1, now.UTC(), false
	}
	if newRound || f.Refused || !s.Refused {
		s.Cause, s.Refused = fmt.Sprintf("%.4096s", f.Cause), f.Refused // A cloud's message may be of any length.
	}
	if f.Died {
		s.Died, s.Trial = s.Died+1, max(s.Trial, min(2*f.Lived+time.Minute, ProvingPeriod))
	} else {
		s.Unstarted++
	}
	wait := s.wait()
	if f.Spare && !s.Refused {
		wait = min(wait, s.pace.FirstWait)
	}
	if !waiting {
		s.Until = now.Add(wait).UTC()
	}
}

// FullWaitUntil is Until, or later if the failure of a spare has not been given the full wait of its round.
func (s *Streak) FullWaitUntil() time.Time { return kit.Later(s.Until, s.Since.Add(s.wait())) }

func (s *Streak) wait() time.Duration {
	switch {
	case s.Failing() && (s.pace.WaitsAfterFirstRound || s.Refused):
		return kit.Doubled(s.pace.FirstWait, s.Rounds-1, s.pace.LongestWait)
	case s.Rounds > 1: // The first round had no wait.
		return kit.Doubled(s.pace.FirstWait, s.Rounds-2, s.pace.LongestWait)
	}
	return 0
}

// Machine describes a machine that has the streak's spec, and is not being removed.
type Machine struct {
	LaunchedAt time.Time
	// WorkingSince is zero unless the machine works.
	WorkingSince time.Time
	// Undecided means that it does not work yet, and has not been counted as a failure either.
	Undecided bool
}

// Allowance says which launches a streak allows at one moment.
type Allowance struct {
	// Launches is how many machines may be launched now: 0, 1 or [math.MaxInt].
	Launches int
	// OneAtATime means that each launch awaits the outcome of the one before.
	OneAtATime bool
	// OnTrial means that such an outcome is awaited.
	OnTrial bool
	// Idle means that there is no machine that could end the streak.
	Idle bool
}

// Review ends the streak if one of the machines has got further than those that failed, and says what may be launched.
// WaitsFor reports whether a time has yet to come. If so, the caller has to review again at that time.
func (s *Streak) Review(machines []Machine, waitsFor func(time.Time) bool) Allowance {
	v := Allowance{Launches: math.MaxInt, Idle: true}
	var awaited, lasted bool
	for _, m := range machines {
		later, passesAt := s.Precedes(m.LaunchedAt), m.WorkingSince.Add(s.Trial)
		// A machine that was launched with those that died, and outlives them, shows as much as a later one.
		counts := later || s.Trial > 0 && passesAt.After(s.Since)
		v.Idle = v.Idle && !counts && !m.Undecided
		s.Refused = s.Refused && !m.WorkingSince.After(s.Since)
		switch {
		case m.WorkingSince.IsZero():
			awaited = awaited || m.Undecided
		case counts && (s.Trial == 0 || !waitsFor(passesAt)):
			s.End()
			return Allowance{Launches: math.MaxInt}
		case later:
			holds := waitsFor(m.WorkingSince.Add(min(s.Trial, s.pace.LongestHold)))
			s.Replaced, awaited, lasted = true, awaited || holds, lasted || !holds
		}
	}
	// A group does not wait in the first round, so it slows down as soon as a second machine fails to start.
	repeated := s.Rounds > 1 || s.Refused || !s.pace.WaitsAfterFirstRound && s.Unstarted > 1
	v.OneAtATime, v.OnTrial = repeated && !lasted, awaited && !lasted
	switch {
	case waitsFor(s.Until), v.OneAtATime && v.OnTrial:
		v.Launches = 0
	case v.OneAtATime:
		v.Launches = 1
	}
	return v
}
