package svi

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/errtext"
)

// positionGroup holds Adam's parameters where SVI has its statistics, so that
// one tail averages either.
const positionGroup = "position"

func (t *trainer[M, D]) runMinibatches(ctx context.Context) error {
	var data source[D] = &deck[D]{items: t.Items, batchSize: t.opt.BatchSize, seed: t.opt.Seed}
	if t.Stream != nil {
		stream, stop := newFeed(t.Stream, t.opt.BatchSize, t.StreamSize)
		defer stop()
		if err := t.catchUp(ctx, stream); err != nil {
			return err
		}
		data = stream
	}
	err := t.takeSteps(ctx, data)
	if t.Tail.Steps == 0 {
		if err == nil {
			err = errNoData
		}
		return err
	}

	// The average is worth its one M-step even after ctx has ended.
	later := pool(t.Tail.Blocks...)
	t.result.Model, t.result.LogLikelihood, t.result.Estimated = t.model, later.LogLikelihood/later.Items*float64(t.Size), true
	m, averageErr := t.estimate(context.WithoutCancel(ctx))
	if averageErr != nil {
		return averageErr
	}
	if t.result.Model = m; err != nil {
		return err
	}
	return t.conclude(ctx, m)
}

func (t *trainer[M, D]) takeSteps(ctx context.Context, data source[D]) error {
	for !t.done() {
		batch, err := data.Batch(ctx, t.Steps)
		if err != nil || len(batch) == 0 {
			return err
		}
		stats, logLikelihood, err := expect(ctx, t.Learner, t.model, batch, roughly)
		if err != nil {
			return err
		}
		data.Keep(batch)
		t.Size = data.Size()
		if f, ok := data.(*feed[D]); ok && f.digest != nil {
			t.StreamDigest = f.digest.sum
		}
		if err := t.step(ctx, scaled(1/float64(len(batch)), stats), logLikelihood, len(batch)); err != nil {
			return err
		}
	}
	return nil
}

// step learns from the statistics per item of a batch of n items.
func (t *trainer[M, D]) step(ctx context.Context, stats em.Tally, logLikelihood float64, n int) (err error) {
	rho := t.opt.Schedule.At(t.Steps)
	// The last batch of a stream may be tiny, and must not count as a whole one.
	if t.Stream != nil && t.Steps > 0 {
		rho *= float64(n) / float64(t.opt.BatchSize)
	}
	t.Average.Update(rho, stats)
	mean := t.Average.Mean()
	var next M
	if t.opt.Method == Adam {
		next, err = t.climb(scaled(float64(t.Size), stats), rho)
		stats = em.Tally{positionGroup: {0: t.Position}}
	} else {
		next, err = t.modelOf(ctx, mean)
	}
	if err != nil {
		return err
	}
	t.model = next
	t.Tail.add(block{Sum: scaled(float64(n), stats), LogLikelihood: logLikelihood, Items: float64(n)}, t.opt.BurnIn)

	step := t.observe(t.model, mean, float64(t.Size))
	step.Iteration, step.Visits, step.LogLikelihood = t.Steps+1, t.Last.Visits+n, logLikelihood/float64(n)
	step.StepSize, step.ESS = rho, t.Average.Overall.ESS()
	for i, g := range step.Groups {
		step.Groups[i].ESS = t.Average.Groups[g.Name].ESS()
	}
	if t.Tail.due() {
		settled, err := t.settled(ctx, step.Parameters)
		if err != nil {
			return err
		}
		// The noise is itself an estimate, so one lucky test is not enough.
		t.Converged, t.Settled = settled && t.Settled, settled
	}
	t.Converged = t.leveled(logLikelihood) || t.Converged
	return t.finish(ctx, step, func() (M, error) { return t.estimate(ctx) })
}

// leveled applies MinGain. Rounds can be compared because each holds every item
// equally often.
func (t *trainer[M, D]) leveled(logLikelihood float64) bool {
	if t.opt.MinGain == 0 || t.Stream != nil {
		return false
	}
	const leastSteps = 50
	batches := batchesInPass(len(t.Items), t.opt.BatchSize)
	passes := (leastSteps-1)/batches + 1
	t.Rounds[1] += logLikelihood / float64(passes*len(t.Items))
	if (t.Steps+1)%(passes*batches) != 0 {
		return false
	}
	gain := t.Rounds[1] - t.Rounds[0]
	t.Rounds = [2]float64{t.Rounds[1], 0}
	return t.Steps >= passes*batches && gain < t.opt.MinGain
}

// climb takes one step of Adam.
func (t *trainer[M, D]) climb(stats em.Tally, rate float64) (m M, err error) {
	o := t.objective()
	if t.Position == nil {
		if t.Position, err = o.origin(); err != nil {
			return m, err
		}
	}
	downhill := make([]float64, len(t.Position))
	if err := o.gradient(downhill, t.model, stats, t.Size); err != nil {
		return m, err
	}
	// Short memories suit a fit that takes hundreds of steps, not millions.
	t.Adam.Rate, t.Adam.Beta1, t.Adam.Beta2 = rate, 0.5, 0.99
	if err := t.Adam.Update(t.Position, downhill); err != nil {
		return m, fmt.Errorf("svi: step %d: %w", t.Steps+1, errtext.Bare(err))
	}
	return o.Move(t.Start, t.Position)
}

// modelOf returns the model that goes with a mean of what the tail holds.
func (t *trainer[M, D]) modelOf(ctx context.Context, mean em.Tally) (M, error) {
	if t.opt.Method == Adam {
		return t.objective().Move(t.Start, mean.Total(positionGroup))
	}
	return t.Learner.Maximize(ctx, t.model, scaled(float64(t.Size), mean))
}

// estimate returns the model with which the run would end now.
func (t *trainer[M, D]) estimate(ctx context.Context) (M, error) {
	if t.opt.NoAveraging {
		return t.model, nil
	}
	return t.modelOf(ctx, pool(t.Tail.Blocks...).mean())
}

// settled applies the stopping rule, and notes the noise of each parameter.
//
// Each block of the tail gives its own value of a parameter, by the delta
// method. The run has settled when their mean is precise, and those of the
// earlier and later blocks agree.
func (t *trainer[M, D]) settled(ctx context.Context, report []ParameterStep) (bool, error) {
	all := pool(t.Tail.Blocks...)
	means := make([]em.Tally, len(t.Tail.Blocks))
	for b, block := range t.Tail.Blocks {
		means[b] = block.mean()
	}
	center, deviations, err := linearize(all.mean(), means, func(mean em.Tally) ([]float64, error) {
		if len(report) == 0 {
			return flatten(mean), nil
		}
		m, err := t.modelOf(ctx, mean)
		if err != nil {
			return nil, err
		}
		return t.describe(m).values(), nil
	})
	if err != nil {
		return false, err
	}

	passes := 0.0 // a stream never repeats an item
	if t.Stream == nil {
		passes = all.Items / float64(t.Size)
	}
	settled, half := true, len(means)/2
	for i, d := range deviations {
		noise := serialDeviation(d) / math.Sqrt(float64(len(d)))
		trend := 0.0
		for b := range half {
			trend += (d[half+b] - d[b]) / float64(half)
		}
		// Tol is three times the noise. The data's own error is noise·√passes.
		allowed := max(t.opt.Tol*math.Abs(center[i])/3, noise*math.Sqrt(passes)/2)
		settled = settled && noise <= allowed && math.Abs(trend) <= 3*allowed
		if len(report) > 0 {
			report[i].Noise = noise
		}
	}
	return settled, nil
}

func flatten(t em.Tally) (counts []float64) {
	for _, group := range slices.Sorted(maps.Keys(t)) {
		counts = append(counts, t.Total(group)...)
	}
	return counts
}

// linearize returns f(mean), and for each of its elements the change, to first
// order, when mean gives way to each of the parts that it averages.
func linearize(mean em.Tally, parts []em.Tally, f func(em.Tally) ([]float64, error)) (center []float64, deviations [][]float64, err error) {
	const nudge = 0.05
	if center, err = f(mean); err != nil {
		return nil, nil, err
	}
	deviations = make([][]float64, len(center))
	for _, part := range parts {
		between := scaled(1-nudge, mean)
		between.AddScaled(nudge, part)
		values, err := f(between)
		if err != nil {
			return nil, nil, err
		}
		for i, v := range values {
			deviations[i] = append(deviations[i], (v-center[i])/nudge)
		}
	}
	return center, deviations, nil
}
