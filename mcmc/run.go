package mcmc

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/parallel"
)

// A Step tells how far a run has got.
type Step struct {
	Iteration   int  // cycles of each chain
	BurningIn   bool // no draw is kept yet
	Samples     int  // draws kept
	Diagnostics      // at the last look, which may be at some quantities only; zero before the first
}

// A Result describes a run.
type Result struct {
	// Draws are all the draws, or evenly spaced ones if there were more than a
	// few thousand. Diagnostics rest on these, so the ESS of a longer run is a
	// lower bound. [Options.Draw] sees every draw.
	Draws []Draw

	Samples    int     // the number of draws
	MeanHeight float64 // their mean TMRCA

	Prior     coalescent.Prior // of the sizes in a draw
	Fixed     bool             // the sizes were given
	SizePrior LogNormal        // with its default filled in
	Clock     *Clock           // likewise; nil for undated tips

	Chains     int
	BurnIn     int // cycles of each chain before the draws began
	Thin       int // cycles between draws
	Iterations int // cycles of each chain in all
	MaxIter    int // their limit, or 0 if the number of draws was given

	Diagnostics
	Converged bool // see [MinESS]
}

// Run samples genealogies and population sizes from their posterior.
//
// The burn-in goes on, in windows of doubling length, until one window holds ten
// effective samples of each chain. That window also gives the thinning.
//
// If ctx ends first, Run returns the draws so far along with ctx's error.
func Run(ctx context.Context, data *coalescent.Phylogeny, opt Options) (Result, error) {
	r, err := newRun(data, opt)
	if err != nil {
		return Result{}, err
	}
	nextSave := time.Now().Add(r.opt.CheckpointEvery)
	for !r.Finished {
		if stopped, now := ctx.Err(), time.Now(); stopped != nil || now.After(nextSave) {
			if err := r.checkpoint(); err != nil {
				return r.result(), err
			}
			if stopped != nil {
				return r.result(), stopped
			}
			// Saving never takes more than a twentieth of the run.
			nextSave = now.Add(max(r.opt.CheckpointEvery, 20*time.Since(now)))
		}
		if err := r.round(); err != nil {
			return r.result(), err
		}
	}
	return r.result(), nil
}

// A run advances its chains in step. Its decisions depend on the draws alone, not
// on where rounds begin and end.
type run struct {
	runState
	data   *coalescent.Phylogeny
	opt    Options
	model  model
	chains []*Chain

	all, some []quantity // a quick look at some precedes one at all
}

// A runState is what a checkpoint holds besides the chains.
type runState struct {
	Cycle     int
	Sampling  bool // or else burning in
	Finished  bool
	Start     int // the cycle at which the sampling, or the window of burn-in, began
	Thin      int
	NextLook  int // the cycle of the next decision
	History   history
	Samples   int
	HeightSum float64
	Last      Diagnostics
	Complete  bool // Last covers all quantities and all draws
}

func newRun(data *coalescent.Phylogeny, opt Options) (*run, error) {
	opt, err := opt.complete(data)
	if err != nil {
		return nil, err
	}
	r := &run{data: data, opt: opt, chains: make([]*Chain, opt.Chains)}
	if r.model, err = opt.model(data.NumTips()); err != nil {
		return nil, err
	}
	r.listQuantities()
	if opt.Resume != nil {
		return r, r.resume()
	}
	for i := range r.chains {
		if r.chains[i], err = NewChain(data, opt, i); err != nil {
			return nil, err
		}
	}
	r.nextWindow(1)
	return r, nil
}

func (r *run) listQuantities() {
	const quick = 24
	tips := r.data.NumTips()
	// The quick look takes times evenly on two scales: rank and log lineages.
	for j, lineages := 0, float64(tips); j < tips-1; j++ {
		time := rankedTime(j)
		if r.model.knownRate == 0 {
			time = time.log() // dates with little signal leave it open over many decades
		}
		r.all = append(r.all, time)
		if float64(tips-j-1) < lineages || j%(tips/quick+1) == 0 {
			r.some = append(r.some, time)
			lineages = float64(tips-j) / 1.5
		}
	}
	for i := range r.model.others {
		r.all, r.some = append(r.all, other(i)), append(r.some, other(i))
	}
	if r.model.knownRate == 0 {
		r.all, r.some = append(r.all, logRate), append(r.some, logRate)
	}
	if !r.model.fixed {
		groups := r.model.numSizes
		for g := range groups {
			r.all = append(r.all, logSize(g))
			if g%(groups/quick+1) == 0 {
				r.some = append(r.some, logSize(g))
			}
		}
	}
}

// begin starts a new series of draws, with its first decision after some rows.
func (r *run) begin(thin, rows int) {
	r.Start, r.Thin, r.NextLook = r.Cycle, thin, r.Cycle+thin*rows
	r.History = newHistory(len(r.chains), r.data.NumTips())
}

// nextWindow goes on with the burn-in, or ends it if its share of cycles is spent.
func (r *run) nextWindow(thin int) {
	rows := max(48, 192/len(r.chains))
	if r.Cycle+thin*rows > r.opt.MaxIter/2 {
		r.beginSampling(max(thin/2, 1))
		return
	}
	r.begin(thin, rows)
}

func (r *run) beginSampling(thin int) {
	if r.opt.Thin > 0 {
		thin = r.opt.Thin
	}
	r.Sampling, r.Last = true, Diagnostics{}
	if r.opt.Samples > 0 {
		r.begin(thin, (r.opt.Samples-1)/len(r.chains)+1)
		return
	}
	r.begin(thin, max(16, 2*MinESS/len(r.chains)))
	r.NextLook = min(r.NextLook, r.opt.MaxIter)
}

// round runs the chains for some tens of milliseconds, and hands on their draws.
func (r *run) round() error {
	end := min(r.Cycle+r.roundCycles(), r.NextLook)
	drawn := make([][]Draw, len(r.chains))
	// No task fails, and a round always ends, so that the chains stay in step.
	_ = parallel.For(context.Background(), r.opt.Threads, len(r.chains), func(_, i int) error {
		c := r.chains[i]
		for next := r.Start + (r.History.Rows+1)*r.Thin; next <= end; next += r.Thin {
			c.Advance(next - c.cycles)
			drawn[i] = append(drawn[i], c.Draw())
		}
		c.Advance(end - c.cycles)
		return nil
	})
	r.Cycle, r.Complete = end, false
	row := make([]Draw, len(r.chains))
	for i := range drawn[0] {
		for c := range row {
			row[c] = drawn[c][i]
		}
		if err := r.keep(row); err != nil {
			return err
		}
	}
	if r.Cycle == r.NextLook {
		r.decide()
	}
	if r.opt.Progress != nil {
		r.opt.Progress(Step{Iteration: r.Cycle, BurningIn: !r.Sampling, Samples: r.Samples, Diagnostics: r.Last})
	}
	return nil
}

func (r *run) roundCycles() int {
	work := r.data.NumEvents() + 16 // in units of about 100 ns
	switch {
	case r.model.explicit:
		work *= 4
	case r.opt.Sampler == SMC:
		work *= r.opt.Particles * (1 + r.data.NumSites()/200)
	case r.opt.Sampler == Paper && len(r.opt.FixedSizes) == 0:
		work *= 8
	}
	return max(1, 400_000/max(len(r.chains), 4)/work)
}

func (r *run) keep(row []Draw) error {
	if r.Sampling && r.opt.Samples > 0 {
		row = row[:min(len(row), r.opt.Samples-r.Samples)]
	}
	for i := range row {
		row[i].Sample = r.Samples + i
	}
	r.History.add(row)
	if !r.Sampling {
		return nil
	}
	for _, d := range row {
		r.Samples++
		r.HeightSum += d.Genealogy.Height()
		if r.opt.Draw != nil {
			if err := r.opt.Draw(d); err != nil {
				return err
			}
		}
	}
	return nil
}

// decide ends the burn-in or the run, or sets the time of the next look.
func (r *run) decide() {
	if r.Sampling && (r.opt.Samples > 0 || r.Cycle >= r.opt.MaxIter) {
		r.Finished = true
		return
	}
	r.Last = r.History.diagnose(r.some, r.opt.Threads)
	switch {
	case r.Sampling:
		if r.Last.converged() {
			r.Last, r.Complete = r.History.diagnose(r.all, r.opt.Threads), true
			r.Finished = r.Last.converged()
		}
		r.NextLook = min(r.Cycle+r.Thin*(r.History.Rows/8), r.opt.MaxIter)
	case r.Last.ESS >= float64(10*max(len(r.chains), 4)):
		// The least of many noisy estimates overstates the autocorrelation time,
		// so a third of it is about half of the true one.
		correlation := float64((r.Cycle-r.Start)*len(r.chains)) / r.Last.ESS
		r.beginSampling(int(math.Ceil(correlation / 3)))
	default:
		r.nextWindow(2 * r.Thin)
	}
}

func (r *run) result() Result {
	res := Result{
		Prior: r.model.prior, SizePrior: r.model.sizePrior, Chains: len(r.chains), BurnIn: r.Cycle, Iterations: r.Cycle, Fixed: r.model.fixed,
		Diagnostics: Diagnostics{RHat: math.Inf(1)},
	}
	if r.opt.Clock != nil {
		clock := *r.opt.Clock
		clock.Sites, clock.RatePrior = r.model.sites, cmp.Or(clock.RatePrior, defaultRatePrior)
		res.Clock = &clock
	}
	if r.opt.Samples == 0 {
		res.MaxIter = r.opt.MaxIter
	}
	if r.Samples == 0 {
		return res
	}
	res.Draws, res.Samples, res.MeanHeight = r.History.Draws, r.Samples, r.HeightSum/float64(r.Samples)
	res.BurnIn, res.Thin, res.Diagnostics = r.Start, r.Thin, r.Last
	if !r.Complete {
		res.Diagnostics = r.History.diagnose(r.all, r.opt.Threads)
	}
	res.Converged = res.converged()
	return res
}
