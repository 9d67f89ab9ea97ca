package rules

// clientRules describe third-party client libraries. Each has recordings in testdata/recorded, where
// the recorder has measured whether it honours its context, and tests that its fix ends the hang.
var clientRules = [][]Rule{
	httpClientRules, fasthttpRules, grpcRules,
	pgxRules, pqRules, mysqlRules, goRedisRules, redigoRules, mongoRules,
	kafkaGoRules, saramaRules, franzRules, amqpRules, natsRules,
	sshRules, sftpRules, gorillaRules, xnetWSRules, gobwasRules, coderWSRules,
}

// packages are the import paths that one package has had, and those of its forks.
type packages []string

// funcs gives the frames of these functions under each of the paths.
func (p packages) funcs(names ...string) Frames {
	all := make(Frames, 0, len(p)*len(names))
	for _, path := range p {
		for _, name := range names {
			all = append(all, path+"."+name)
		}
	}
	return all
}

// libraryRows completes the rows of one library with the fields that they have in common.
func libraryRows(common Rule, rows ...Rule) []Rule {
	for i, own := range rows {
		r := &rows[i]
		r.amend(&common)
		r.amend(&own)
		if own.In == nil {
			r.In = common.In
		}
	}
	return rows
}

// Phases that many libraries have.
const (
	whatBackoff = "pausing before a retry"
	whatTLS     = "waiting for the TLS handshake"
	whatStream  = "waiting for the next message"
)
