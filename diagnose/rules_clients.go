package diagnose

// clientRules describe third-party client libraries.
var clientRules = []rule{}
