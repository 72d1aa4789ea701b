package main

import (
	"io"
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/mcmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func (o *options) report(r *cli.Run, res mcmc.FitResult) {
	sites, run := res.Sites, res.Run
	for file, list := range map[string][]coalescent.Site{"masked.tsv": sites.Masked, "dropped.tsv": sites.Dropped} {
		table := r.Table(file, "position", "contig", "alleles", "reason")
		for _, s := range list {
			table.Row(s.Position, s.Contig, s.Alleles, string(s.Reason))
		}
	}
	groups, _ := run.Prior.Parameters()
	r.Summary(cli.Results{
		"sequences": len(sites.Names), "sequences_dropped": append([]string{}, sites.Worst...), "rooted": sites.Rooted,
		"sites_kept": len(sites.Kept), "sites_masked": len(sites.Masked), "sites_dropped": len(sites.Dropped),
		"groups": groups, "samples": run.Samples, "cycles": run.Iterations, "burn_in": run.BurnIn, "thin": run.Thin,
		"min_ess": run.ESS, "max_rhat": run.RHat, "converged": res.Converged, "tmrca_mean": nil,
		"time_unit": res.TimeUnit, "size_unit": res.SizeUnit,
	})
	if res.Length > 0 {
		r.Summary(cli.Results{"length": res.Length})
	}
	if summarize(r, "tmrca", res.TMRCA); res.TMRCA != nil {
		r.Summary(cli.Results{"tmrca_mean": res.MeanTMRCA})
	}
	if o.Model == mcmc.Exponential {
		summarize(r, "growth", res.Growth)
	}
	if o.Dates != nil {
		summarize(r, "rate", res.Rate)
		if summarize(r, "root_date", res.RootDate); o.Rate == 0 {
			r.Summary(cli.Results{"temporal_signal": res.Rate != nil})
		}
	}
	r.Printf("%v\n", res)
	if res.Tree != nil {
		r.Write("mcc.nex", func(w io.Writer) error { return tree.WriteNexus(w, res.Tree) })
		o.writeCurve(r, res)
	}
}

// summarize gives nulls for what is not known.
func summarize(r *cli.Run, key string, q *mcmc.Quantiles) {
	if q == nil {
		q = &mcmc.Quantiles{Lower: math.NaN(), Median: math.NaN(), Upper: math.NaN()}
	}
	r.Summary(cli.Results{key + "_median": q.Median, key + "_lower": q.Lower, key + "_upper": q.Upper})
}

func (o *options) writeCurve(r *cli.Run, res mcmc.FitResult) {
	header := []string{"time", "median", "lower", "upper", "year", "date"}
	if res.Present == nil {
		header = header[:4]
	}
	table := r.Table("skyline.tsv", header...)
	var band []cli.BandPoint
	for _, p := range res.Curve {
		x := p.Time
		if res.Present != nil {
			x = *res.Present - p.Time
			table.Row(p.Time, p.Size.Median, p.Size.Lower, p.Size.Upper, x, seq.FormatYear(x))
		} else {
			table.Row(p.Time, p.Size.Median, p.Size.Lower, p.Size.Upper)
		}
		band = append(band, cli.BandPoint{X: x, Lower: p.Size.Lower, Middle: p.Size.Median, Upper: p.Size.Upper})
	}
	title := "Effective population size: median and 95% band"
	if res.TMRCA == nil {
		title = "Too little temporal signal: both axes rest on the prior of the rate"
	} else if !res.Converged {
		title = "NOT CONVERGED. " + title
	}
	size := res.SizeUnit
	if res.Length > 0 && !o.given("generation") {
		size += " × years a generation"
	}
	plot := cli.LogBand(title, "Time before present ("+res.TimeUnit+")", "Size ("+size+")", band)
	if res.Present != nil {
		plot.X.Label.Text, plot.X.Tick.Marker = "Date", cli.Calendar{}
	}
	r.Plot("skyline.svg", plot)
}
