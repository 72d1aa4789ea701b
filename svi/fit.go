package svi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/ramus-phylo/ramus/em"
)

// Method is a way to train.
type Method string

// The methods. Adam and BFGS need a learner that is an [em.Differentiator].
const (
	SVI  Method = "svi"  // M-steps on a running average of minibatch statistics
	EM   Method = "em"   // all the data at every step, as in [em.Fit]
	Adam Method = "adam" // steps along the exact gradient of each minibatch
	BFGS Method = "bfgs" // quasi-Newton steps on all the data
)

// Problem is a model to train, of type M, and its data, of type D.
type Problem[M, D any] struct {
	Learner em.Learner[M, D, em.Tally]
	Start   M

	// Items are the data. Minibatches go through them again and again, in a
	// new random order each time. An item's state is updated in place.
	Items []D
	// Stream stands in for Items under SVI and Adam. It is read once, a batch
	// at a time, and should come in random order. To resume, give it again from
	// its beginning.
	Stream iter.Seq2[D, error]
	// StreamSize is the number of items against which the prior is weighed.
	// 0 means those read so far.
	StreamSize int

	// HeldOut items are scored now and then. When their score has stopped
	// rising, the fit ends with the model that scored best.
	HeldOut []D

	// Penalty is subtracted from the objective of Adam and BFGS. It may be any
	// smooth function in nats, or nil. It is differentiated numerically, which
	// takes no pass over the data. A checkpoint cannot tell one from another.
	Penalty func(M) float64
}

// Options tunes [Fit]. The zero value runs SVI, and suits most data.
type Options struct {
	Method Method // "" means SVI

	// MaxIter limits the minibatches of SVI and Adam, where 0 means 2,000, or
	// the passes over the data of EM and BFGS, where 0 means 500.
	MaxIter int
	// Tol ends the fit. For SVI and Adam it is the relative error to allow in
	// each parameter that the learner describes, or in each statistic if it is
	// no [em.Describer]; 0 means 0.02. An error well below the sampling error of
	// the data is always allowed. For EM it is the nats per item left to gain
	// (0 means 1e-6), and for BFGS the gradient per item (0 means 1e-4).
	Tol float64
	// MinGain, unless it is 0, also ends SVI and Adam on Items once a round of
	// whole passes, of 50 steps or more, gains fewer nats per item than this. It
	// suits models whose parameters drift along ridges of the likelihood.
	MinGain float64

	// BatchSize is the most items in a minibatch. 0 means 100.
	BatchSize int
	// Schedule gives the step sizes. The zero value is RobbinsMonro(10, 0.7).
	Schedule Schedule
	// BurnIn is the share of the steps, up to 0.75, that the result leaves out.
	// It averages the rest (Polyak and Juditsky 1992): under SVI their
	// statistics, and under Adam their parameters. 0 means 0.25.
	BurnIn float64
	// NoAveraging returns the last iterate instead.
	NoAveraging bool
	// Seed fixes the order of the items.
	Seed uint64

	// ScoreEvery is the number of steps between scores of the held-out items.
	// 0 means as often as takes a third of the work, and at most every tenth
	// minibatch.
	ScoreEvery int
	// Patience is the number of scores in a row that may fail to be the best.
	// 0 means 5.
	Patience int

	// Progress is called after each step.
	Progress func(Step)

	// Checkpoint is called with the state of the run after its first step, its
	// last, and others in between. The learner must be an [em.Storer].
	Checkpoint func(state []byte) error
	// CheckpointEvery is the least time between checkpoints. 0 means a second,
	// or more if they would take over a twentieth of the time. A negative one
	// means every step.
	CheckpointEvery time.Duration
	// Resume is a checkpoint to go on from, to the same result as an unbroken
	// run. One for other data or settings is refused with [ErrOtherRun].
	Resume []byte
}

// Result is a fitted model, and how the fit went.
type Result[M any] struct {
	Model M
	Outcome
}

// Outcome is the part of a [Result] that is alike for all models.
type Outcome struct {
	// LogLikelihood is that of all the data under the model. If some items
	// were never visited, or the run was cut short, it is instead Estimated from the
	// later minibatches.
	LogLikelihood float64
	Estimated     bool

	Method     Method
	Iterations int // minibatches, or passes over the data
	Visits     int // items handed to the E-step, repeats included

	Converged    bool // Tol or MinGain was met, or the fit StoppedEarly
	StoppedEarly bool // the held-out score had stopped rising

	// Warnings names the components of the model that are empty or collapsed.
	Warnings []string
	// History has the last step and an even choice of at most 500 others.
	History []Step
}

// String says in a sentence how the fit ended, with a line for each warning.
func (o Outcome) String() string {
	verdict, steps, about := "Not converged", "pass", ""
	if o.StoppedEarly {
		verdict = "Stopped by the held-out score"
	} else if o.Converged {
		verdict = "Converged"
	}
	if o.Method.minibatches() {
		steps = "minibatch"
	}
	if o.Iterations != 1 {
		steps += "es"
	}
	if o.Estimated {
		about = "about "
	}
	text := fmt.Sprintf("%s after %d %s, at log-likelihood %s%.2f.", verdict, o.Iterations, steps, about, o.LogLikelihood)
	for _, w := range o.Warnings {
		text += "\nWarning: " + w + "."
	}
	return text
}

// Fit trains a model. If ctx ends or a step fails, it returns the best model so
// far with the error; Iterations is 0 if there is none but the start. One seed
// gives one result.
func Fit[M, D any](ctx context.Context, p Problem[M, D], opt Options) (Result[M], error) {
	t, err := newTrainer(p, opt)
	if err != nil {
		return Result[M]{Model: p.Start}, err
	}
	switch t.opt.Method {
	case EM:
		err = t.runEM(ctx)
	case BFGS:
		err = t.runBFGS(ctx)
	default:
		err = t.runMinibatches(ctx)
	}
	result := t.result
	result.Method, result.Iterations, result.Visits = t.opt.Method, t.Last.Iteration, t.Last.Visits
	result.Converged, result.StoppedEarly = t.Converged || t.stoppedEarly(), t.stoppedEarly()
	result.Warnings = t.describe(result.Model).warnings(max(t.Size, len(t.Items)))
	result.History = t.history()
	return result, err
}

// A trainer is one call of Fit.
type trainer[M, D any] struct {
	Problem[M, D]
	state
	opt Options

	start  description
	model  M // the current iterate
	next   M // under EM, the one to follow
	best   M // on the held-out items
	result Result[M]

	nextCheckpoint time.Time
}

func newTrainer[M, D any](p Problem[M, D], opt Options) (*trainer[M, D], error) {
	opt, err := opt.withDefaults(len(p.Items), len(p.HeldOut))
	if err != nil {
		return nil, err
	}
	if err := p.validate(opt); err != nil {
		return nil, err
	}
	t := &trainer[M, D]{Problem: p, opt: opt, model: p.Start, next: p.Start, best: p.Start}
	t.start, t.result.Model = t.describe(p.Start), p.Start
	t.Described, t.BestScore = t.start, math.Inf(-1)
	if opt.Checkpoint != nil || opt.Resume != nil {
		err = t.prepareCheckpoints()
	}
	return t, err
}

func (m Method) minibatches() bool { return m == SVI || m == Adam }

func (opt Options) withDefaults(items, heldOut int) (Options, error) {
	if min(opt.MaxIter, opt.BatchSize, opt.ScoreEvery, opt.Patience) < 0 || !(min(opt.Tol, opt.MinGain) >= 0) || math.IsInf(opt.Tol+opt.MinGain, 1) {
		return opt, errors.New("svi: MaxIter, Tol, MinGain, BatchSize, ScoreEvery and Patience must be finite and not negative")
	}
	if opt.BurnIn = cmp.Or(opt.BurnIn, 0.25); !(opt.BurnIn > 0 && opt.BurnIn <= 0.75) {
		return opt, fmt.Errorf("svi: BurnIn %v must lie between 0 and 0.75", opt.BurnIn)
	}
	opt.Method, opt.BatchSize, opt.Patience = cmp.Or(opt.Method, SVI), cmp.Or(opt.BatchSize, 100), cmp.Or(opt.Patience, 5)
	opt.Schedule = cmp.Or(opt.Schedule, RobbinsMonro(10, 0.7))
	maxIter, tol, scoreEvery := 500, 1e-6, max(1, 2*heldOut/max(1, items))
	switch opt.Method {
	case SVI, Adam:
		maxIter, tol, scoreEvery = 2000, 0.02, max(10, 2*heldOut/opt.BatchSize)
	case BFGS:
		tol = 1e-4
	case EM:
	default:
		return opt, fmt.Errorf("svi: unknown method %q; there are svi, em, adam and bfgs", opt.Method)
	}
	opt.MaxIter, opt.Tol, opt.ScoreEvery = cmp.Or(opt.MaxIter, maxIter), cmp.Or(opt.Tol, tol), cmp.Or(opt.ScoreEvery, scoreEvery)
	return opt, opt.Schedule.validate()
}

var errNoData = errors.New("svi: no data")

func (p Problem[M, D]) validate(opt Options) error {
	_, differentiable := p.Learner.(em.Differentiator[M])
	gradients := opt.Method == Adam || opt.Method == BFGS
	switch {
	case p.Learner == nil:
		return errors.New("svi: no learner")
	case p.Stream == nil && len(p.Items) == 0:
		return errNoData
	case p.Stream != nil && len(p.Items) > 0:
		return errors.New("svi: give Items or a Stream, not both")
	case p.Stream != nil && !opt.Method.minibatches():
		return fmt.Errorf("svi: method %s needs all the items at once, not a stream", opt.Method)
	case p.StreamSize < 0:
		return fmt.Errorf("svi: StreamSize %d must not be negative", p.StreamSize)
	case gradients && !differentiable:
		return fmt.Errorf("svi: method %s needs a gradient, and the learner is no em.Differentiator", opt.Method)
	case !gradients && p.Penalty != nil:
		return fmt.Errorf("svi: method %s takes no Penalty; adam and bfgs do", opt.Method)
	}
	return nil
}

// The state of items settles to these relative tolerances. The errors that the
// rough one leaves have both signs, and mostly cancel in a batch.
const (
	roughly = 0.1
	exactly = 1e-6
)

// expect runs the E-step, and lets the state of the items settle if it can.
func expect[M, D any](ctx context.Context, l em.Learner[M, D, em.Tally], m M, items []D, tol float64) (stats em.Tally, logLikelihood float64, err error) {
	if err := ctx.Err(); err != nil {
		return nil, 0, err
	}
	if s, ok := l.(em.Settler[M, D]); ok {
		stats, logLikelihood, err = s.Settle(ctx, m, items, tol)
	} else {
		stats, logLikelihood, err = l.Expect(ctx, m, items)
	}
	if err == nil && (math.IsNaN(logLikelihood) || math.IsInf(logLikelihood, 0)) {
		err = fmt.Errorf("svi: the log-likelihood is %v", logLikelihood)
	}
	return stats, logLikelihood, err
}

// finish scores the held-out items if that is due, reports the step and saves
// the run. estimate returns the model that the run would end with now.
func (t *trainer[M, D]) finish(ctx context.Context, step Step, estimate func() (M, error)) error {
	step.HeldOut = math.NaN()
	if len(t.HeldOut) > 0 && (t.Steps+1)%t.opt.ScoreEvery == 0 {
		m, err := estimate()
		if err != nil {
			return err
		}
		_, score, err := expect(ctx, t.Learner, m, t.HeldOut, 1e-3)
		if err != nil {
			return err
		}
		step.HeldOut = score / float64(len(t.HeldOut))
		if t.Failures++; step.HeldOut > t.BestScore {
			t.best, t.BestScore, t.Failures = m, step.HeldOut, 0
		}
	}
	t.record(step)
	if t.opt.Progress != nil {
		t.opt.Progress(step)
	}
	return t.checkpoint(t.done())
}

func (t *trainer[M, D]) stoppedEarly() bool { return t.Failures >= t.opt.Patience }

func (t *trainer[M, D]) done() bool {
	return t.Converged || t.stoppedEarly() || t.Last.Iteration >= t.opt.MaxIter
}

// conclude makes m the result, unless the held-out items chose another model,
// and scores it on all the items.
func (t *trainer[M, D]) conclude(ctx context.Context, m M) error {
	if t.stoppedEarly() {
		m = t.best
	}
	t.result.Model = m
	if t.Stream != nil || t.Last.Visits < len(t.Items) {
		return nil
	}
	_, logLikelihood, err := expect(ctx, t.Learner, m, t.Items, 1e-3)
	if err == nil {
		t.result.LogLikelihood, t.result.Estimated = logLikelihood, false
	}
	return err
}
