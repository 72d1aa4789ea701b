package mcmc

import (
	"fmt"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/seq"
)

// String says in a few words how far the run is.
func (s Step) String() string {
	switch {
	case s.BurningIn:
		return fmt.Sprintf("burning in, cycle %d", s.Iteration)
	case s.ESS == 0:
		return fmt.Sprintf("cycle %d", s.Iteration)
	}
	return fmt.Sprintf("cycle %d, least ESS %.0f, R-hat %.3f", s.Iteration, s.ESS, s.RHat)
}

// String reports on the run: its model, length and convergence and, with a [Clock],
// the rate and the date of the root.
func (r Result) String() string {
	if r.Prior == nil {
		return "No run was made."
	}
	model := r.describeSizes()
	if r.Samples == 0 {
		return fmt.Sprintf("Population size: %s.\nNOT CONVERGED: no draw was kept in %d cycles.", model, r.Iterations)
	}
	verdict := "Converged"
	if !r.Converged {
		verdict = "NOT CONVERGED, so do not rely on the results"
	}
	limit := ""
	if r.MaxIter > 0 {
		limit = fmt.Sprintf(" (limit %d)", r.MaxIter)
	}
	return fmt.Sprintf("Population size: %s.\nRun: %d × %d cycles%s, of which %d burn-in; %d draws, thinned by %d.\n"+
		"%s: least ESS %.0f (wanted: %d), greatest R-hat %.4f (wanted: below %g).",
		model, r.Chains, r.Iterations, limit, r.BurnIn, r.Samples, r.Thin, verdict, r.ESS, MinESS, r.RHat, MaxRHat) + r.describeDates()
}

func (r Result) describeSizes() (text string) {
	if r.Fixed {
		return "fixed"
	}
	switch prior := r.Prior.(type) {
	case *coalescent.Skyline:
		switch groups, intervals := prior.NumGroups(), prior.NumTips()-1; groups {
		case 1:
			text = "one unknown constant (1 group)"
		case intervals:
			text = fmt.Sprintf("a Skyline with one size for each interval (%d groups)", intervals)
		default:
			text = fmt.Sprintf("a Skyline with %d groups of the %d intervals", groups, intervals)
		}
	case *coalescent.Skygrid:
		text = fmt.Sprintf("a Skygrid of %d cells", len(prior.Points)+1)
		if r.Clock != nil {
			text += fmt.Sprintf(" over %.4g years", prior.Points[len(prior.Points)-1])
		}
	case coalescent.ExponentialGrowth:
		text = "exponential growth"
	default:
		text = fmt.Sprintf("a prior of type %T", prior)
	}
	if r.SizePrior.precision() > 0 {
		text += fmt.Sprintf("; at time 0 it is %v", r.SizePrior)
	}
	return text
}

// String describes the prior in words.
func (p LogNormal) String() string {
	return fmt.Sprintf("log-normal a priori (median %g, SD of the log %g)", p.Median, p.SD)
}

func (r Result) describeDates() string {
	if r.Clock == nil {
		return ""
	}
	earliest, ranges := r.Clock.Present(), 0
	for _, date := range r.Clock.Dates {
		if earliest = min(earliest, date.Earliest); date.Earliest < date.Latest {
			ranges++
		}
	}
	text := fmt.Sprintf("\nDates: %s to %s; %d sampled within a range.\n", seq.FormatYear(earliest), seq.FormatYear(r.Clock.Present()), ranges)
	rate, root := r.Rate(), r.RootDate()
	switch {
	case r.Clock.Rate > 0:
	case r.TemporalSignal():
		text += fmt.Sprintf("Rate: median %.3g, 95%% interval %.3g to %.3g per site per year; %v.\n", rate.Median, rate.Lower, rate.Upper, r.Clock.RatePrior)
	case r.Timed():
		text += fmt.Sprintf("TOO LITTLE TEMPORAL SIGNAL to improve on the rate's prior: the times rest on its being %v.\n", r.Clock.RatePrior)
	default:
		return text + fmt.Sprintf("TOO LITTLE TEMPORAL SIGNAL: the dates do not fix the rate, whose 95%% interval (%.2g to %.2g) "+
			"rests on its being %v. So do all times and sizes; only the shape of the trees is an estimate. Give a rate that is known from elsewhere.", rate.Lower, rate.Upper, r.Clock.RatePrior)
	}
	return text + fmt.Sprintf("Root: median %s, 95%% interval %s to %s.", seq.FormatYear(root.Median), seq.FormatYear(root.Lower), seq.FormatYear(root.Upper))
}
