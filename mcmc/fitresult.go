package mcmc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/tree"
)

// A FitResult sums up the posterior in TimeUnit and SizeUnit. A quantity is nil if
// it does not apply, if no draw was kept, or if it would rest on the prior of the
// rate alone; see [Result.Timed].
type FitResult struct {
	Sites     *coalescent.Sites // what was kept, masked and dropped
	Converged bool              // if not, do not rely on the rest

	TimeUnit string  // "years" or "mutations per sequence"
	SizeUnit string  // "individuals" or "theta/2"
	Length   float64 // the sites behind a rate per site, or 0 unless times are years

	TMRCA     *Quantiles // back from the latest tip
	MeanTMRCA float64    // 0 if TMRCA is nil
	Growth    *Quantiles // under exponential growth
	Rate      *Quantiles // per site per year, for dated tips: as given, or estimated
	RootDate  *Quantiles // in decimal years, as is Present
	Present   *float64   // the date of time 0

	// Curve and Tree are there if a draw was kept. If TMRCA is nil, their times and
	// sizes rest on the prior of the rate.
	Curve []Point    // the Skyline plot, at 201 times; see [Result.Curve]
	Tree  *tree.Tree // of maximum clade credibility; see [Result.MCC]

	// Run has the draws and the diagnostics, and Scale converts from its units.
	Run   Result
	Scale coalescent.Scale

	oneDate bool // and no rate, so that the dates were of no use
}

// Run samples from the posterior and sums it up. If ctx ends first, it does so with
// the draws so far, and returns ctx's error too.
func (a *Analysis) Run(ctx context.Context) (FitResult, error) {
	run, stopped := Run(ctx, a.Data, a.Options)
	res := FitResult{
		Sites: a.Sites, Converged: run.Converged, Run: run, Scale: a.Scale, Length: a.length,
		TimeUnit: "mutations per sequence", SizeUnit: "theta/2", oneDate: a.clock != nil && a.length == 0,
	}
	if a.length > 0 {
		res.TimeUnit, res.SizeUnit = "years", "individuals"
	}
	if run.Samples == 0 {
		return res, stopped
	}
	if run.Timed() {
		height := run.Height(a.Scale)
		res.TMRCA, res.MeanTMRCA = &height, run.MeanHeight*a.Scale.Years
		if _, grows := run.Prior.(coalescent.ExponentialGrowth); grows {
			growth := run.Growth(a.Scale)
			res.Growth = &growth
		}
	}
	if a.clock != nil && !res.oneDate {
		res.setDates(a.clock)
	}
	res.Curve = run.Curve(201, a.Scale)
	var err error
	if res.Tree, err = run.MCC(context.WithoutCancel(ctx), a.Sites.Names, a.Scale); err != nil {
		return res, errors.Join(stopped, err)
	}
	return res, stopped
}

func (r *FitResult) setDates(clock *Clock) {
	present, rate, root := clock.Present(), r.Run.Rate(), r.Run.RootDate()
	if r.Run.Clock == nil { // one date for all
		rate = Quantiles{clock.Rate, clock.Rate, clock.Rate}
		root = Quantiles{present - r.TMRCA.Upper, present - r.TMRCA.Median, present - r.TMRCA.Lower}
	}
	r.Present = &present
	if clock.Rate > 0 || r.Run.TemporalSignal() {
		r.Rate = &rate
	}
	if r.TMRCA != nil {
		r.RootDate = &root
	}
}

// String reports on the run and its estimates, after any warning about the data.
func (r FitResult) String() string {
	var text strings.Builder
	if r.oneDate {
		text.WriteString("NO TEMPORAL SIGNAL: all tips have the same date, so no rate can be estimated. For years, give a rate.\n")
	}
	if r.Length > 0 {
		fmt.Fprintf(&text, "Rates are per site, over %.0f sites.\n", r.Length)
	}
	if r.Sites != nil {
		for _, warning := range r.Sites.Warnings() {
			fmt.Fprintf(&text, "Warning: %s.\n", warning)
		}
	}
	text.WriteString(r.Run.String())
	if q := r.TMRCA; q != nil {
		fmt.Fprintf(&text, "\nTMRCA: mean %.5g, 95%% interval %.5g to %.5g %s.", r.MeanTMRCA, q.Lower, q.Upper, r.TimeUnit)
	}
	if q := r.Growth; q != nil {
		fmt.Fprintf(&text, "\nGrowth rate: median %.3g, 95%% interval %.3g to %.3g, with time in %s.", q.Median, q.Lower, q.Upper, r.TimeUnit)
	}
	return text.String()
}
