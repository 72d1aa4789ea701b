package main

import (
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/mcmc"
	"github.com/ramus-phylo/ramus/seq"
)

func (o *options) report(r *cli.Run, sites *coalescent.Sites, res mcmc.Result) {
	for file, list := range map[string][]coalescent.Site{"masked.tsv": sites.Masked, "dropped.tsv": sites.Dropped} {
		table := r.Table(file, "position", "contig", "alleles", "reason")
		for _, s := range list {
			table.Row(s.Position, s.Contig, s.Alleles, string(s.Reason))
		}
	}
	time, size := "mutations per sequence", "theta/2"
	if o.given("rate") || res.Clock != nil {
		time, size = "years", "individuals"
		r.Summary(cli.Results{"length": sites.Length(o.length)})
		r.Printf("Rates are per site, over %.0f sites.\n", sites.Length(o.length))
	}
	groups, _ := res.Prior.Parameters()
	r.Summary(cli.Results{
		"sequences": len(sites.Names), "sequences_dropped": append([]string{}, sites.Worst...), "rooted": sites.Rooted,
		"sites_kept": len(sites.Kept), "sites_masked": len(sites.Masked), "sites_dropped": len(sites.Dropped),
		"groups": groups, "samples": res.Samples, "cycles": res.Iterations, "burn_in": res.BurnIn, "thin": res.Thin,
		"min_ess": res.ESS, "max_rhat": res.RHat, "converged": res.Converged, "time_unit": time, "size_unit": size,
	})
	for _, warning := range sites.Warnings() {
		r.Printf("Warning: %s.\n", warning)
	}
	r.Printf("%v\n", res)
	if res.Samples == 0 {
		return
	}

	// What rests on the prior of the rate alone is null in the summary.
	mean, height, timed := res.MeanHeight*o.scale.Years, res.Height(o.scale), res.Timed()
	summarize(r, "tmrca", height, timed)
	title := "Effective population size: median and 95% band"
	if timed {
		r.Printf("TMRCA: mean %.5g, 95%% interval %.5g to %.5g %s.\n", mean, height.Lower, height.Upper, time)
	} else {
		mean, title = math.NaN(), "Too little temporal signal: both axes rest on the prior of the rate"
	}
	r.Summary(cli.Results{"tmrca_mean": mean})
	if *o.prior == "exponential" {
		growth := res.Growth(o.scale)
		if summarize(r, "growth", growth, timed); timed {
			r.Printf("Growth rate: median %.3g, 95%% interval %.3g to %.3g, with time in %s.\n", growth.Median, growth.Lower, growth.Upper, time)
		}
	}
	present, calendar := o.clock.Present(), o.dates != "" && time == "years"
	if o.dates != "" {
		rate, root := res.Rate(), res.RootDate()
		if res.Clock == nil { // one date for all
			rate = mcmc.Quantiles{Lower: o.clock.Rate, Median: o.clock.Rate, Upper: o.clock.Rate}
			root = mcmc.Quantiles{Lower: present - height.Upper, Median: present - height.Median, Upper: present - height.Lower}
		}
		summarize(r, "rate", rate, o.given("rate") || res.TemporalSignal())
		summarize(r, "root_date", root, timed && calendar)
		if !o.given("rate") {
			r.Summary(cli.Results{"temporal_signal": res.TemporalSignal()})
		}
	}

	header := []string{"time", "median", "lower", "upper", "year", "date"}
	if !calendar {
		header = header[:4]
	}
	table := r.Table("skyline.tsv", header...)
	var band []cli.BandPoint
	for _, p := range res.Curve(201, o.scale) {
		x := p.Time
		if calendar {
			x = present - p.Time
			table.Row(p.Time, p.Size.Median, p.Size.Lower, p.Size.Upper, x, seq.FormatYear(x))
		} else {
			table.Row(p.Time, p.Size.Median, p.Size.Lower, p.Size.Upper)
		}
		band = append(band, cli.BandPoint{X: x, Lower: p.Size.Lower, Middle: p.Size.Median, Upper: p.Size.Upper})
	}
	plot := cli.LogBand(title, "Time before present ("+time+")", "Size ("+size+")", band)
	if calendar {
		plot.X.Label.Text, plot.X.Tick.Marker = "Date", cli.Calendar{}
	}
	r.Plot("skyline.svg", plot)
}

func summarize(r *cli.Run, key string, q mcmc.Quantiles, known bool) {
	if !known {
		q = mcmc.Quantiles{Lower: math.NaN(), Median: math.NaN(), Upper: math.NaN()}
	}
	r.Summary(cli.Results{key + "_median": q.Median, key + "_lower": q.Lower, key + "_upper": q.Upper})
}
