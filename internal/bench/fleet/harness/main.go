// Command harness runs the fleet benchmark: harness PROGRAMS, where that directory holds the two sides'
// programs. Its settings are environment variables, which CONTRIBUTING.md lists.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nodekeel/nodekeel/internal/bench/fleet/result"
	"github.com/nodekeel/nodekeel/internal/bench/fleet/scenario"
)

// The sides, which are also the names of their programs and files.
const (
	ours   = "nodekeel"
	theirs = "karpenter"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("fleet: ")
	// Linux ties a child's life to the thread that started it, and this process's to the script through this thread.
	runtime.LockOSThread()
	if len(os.Args) != 2 {
		log.Fatal("usage: harness PROGRAMS")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGTERM), 0, 0, 0)
	if err == nil {
		err = measureAndReport(ctx, os.Args[1])
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func measureAndReport(ctx context.Context, programs string) error {
	s, err := readSettings(programs)
	if err != nil {
		return err
	}
	results := map[string]result.Result{}
	for _, side := range []string{ours, theirs} {
		if slices.Contains(s.sides, side) {
			continue
		}
		if r, err := result.Read(s.resultPath(side)); err == nil {
			results[side] = r
			r.Describe(os.Stdout, side+" (saved)")
		} else if !errors.Is(err, fs.ErrNotExist) || len(s.sides) == 0 {
			return err
		}
	}
	if len(s.sides) > 0 {
		if err := measureSides(ctx, s, results); err != nil {
			return err
		}
	}
	if len(results) < 2 {
		log.Print("there are no ratios until RESULTS holds both sides")
		return nil
	}
	return result.Compare(os.Stdout, results[ours], results[theirs])
}

// measureSides adds to the saved results.
func measureSides(ctx context.Context, s settings, results map[string]result.Result) error {
	plan, err := scenario.New(s.scenario)
	if err != nil {
		return err
	}
	fingerprint, err := plan.Fingerprint()
	if err != nil {
		return err
	}
	log.Printf("scenario %s: %d Deployments, %d types", fingerprint, len(plan.Deployments), len(plan.Catalog.Types))
	for side, saved := range results {
		if saved.Fingerprint != fingerprint {
			return fmt.Errorf("%s is of another scenario; use its settings and files, or another directory for RESULTS", s.resultPath(side))
		}
	}
	if err := os.MkdirAll(s.results, 0o755); err != nil {
		return err
	}
	// One side's failure does not cost the other its result.
	var errs []error
	for _, side := range s.sides {
		r, err := measure(ctx, s, plan, side)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil {
			r.Fingerprint = fingerprint
			results[side] = r
			r.Describe(os.Stdout, side)
			err = r.Write(s.resultPath(side))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", side, err))
		}
	}
	return errors.Join(errs...)
}

func (s settings) resultPath(side string) string { return filepath.Join(s.results, side+".json") }
