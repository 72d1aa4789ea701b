package main

import (
	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/mcmc"
)

func (o *options) report(r *cli.Run, sites *coalescent.Sites, res mcmc.Result, scale coalescent.Scale) {
	for file, list := range map[string][]coalescent.Site{"masked.tsv": sites.Masked, "dropped.tsv": sites.Dropped} {
		table := r.Table(file, "position", "contig", "alleles", "reason")
		for _, s := range list {
			table.Row(s.Position, s.Contig, s.Alleles, string(s.Reason))
		}
	}
	time, size := "mutations per sequence", "theta/2"
	if o.given("rate") {
		time, size = "years", "individuals"
		r.Summary(cli.Results{"length": sites.Length(o.length), "mutations_per_year": 1 / scale.Years})
		r.Printf("Scale: over %.0f sites, a sequence gains one kept mutation in %.4g years.\n", sites.Length(o.length), scale.Years)
	}
	r.Summary(cli.Results{
		"sequences": len(sites.Names), "sequences_dropped": append([]string{}, sites.Worst...), "rooted": sites.Rooted,
		"sites_kept": len(sites.Kept), "sites_masked": len(sites.Masked), "sites_dropped": len(sites.Dropped),
		"groups": res.Groups.NumGroups(), "samples": res.Samples, "cycles": res.Iterations, "burn_in": res.BurnIn, "thin": res.Thin,
		"min_ess": res.ESS, "max_rhat": res.RHat, "converged": res.Converged, "time_unit": time, "size_unit": size,
	})
	for _, warning := range sites.Warnings() {
		r.Printf("Warning: %s.\n", warning)
	}
	r.Printf("%v\n", res)
	if res.Samples == 0 {
		return
	}
	mean, height := res.MeanHeight*scale.Years, res.Height(scale)
	r.Summary(cli.Results{"tmrca_mean": mean, "tmrca_median": height.Median, "tmrca_lower": height.Lower, "tmrca_upper": height.Upper})
	r.Printf("TMRCA: mean %.5g, 95%% interval %.5g to %.5g %s.\n", mean, height.Lower, height.Upper, time)

	table := r.Table("skyline.tsv", "time", "median", "lower", "upper")
	var band []cli.BandPoint
	for _, p := range res.Curve(201, scale) {
		table.Row(p.Time, p.Size.Median, p.Size.Lower, p.Size.Upper)
		band = append(band, cli.BandPoint{X: p.Time, Lower: p.Size.Lower, Middle: p.Size.Median, Upper: p.Size.Upper})
	}
	r.Plot("skyline.svg", cli.LogBand("Effective population size: median and 95% band", "Time before present ("+time+")", "Size ("+size+")", band))
}
