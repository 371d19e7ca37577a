import type { IncomingMessage } from 'node:http';
import type { RequestHandler } from 'express';
import { bearerOf } from '../../../lib/access/bearer.js';
import type { Principal } from '../../../lib/access/principal.js';
import { present } from '../../../lib/basics/collections.js';
import type { Authenticator } from './authenticator.js';

const callers = new WeakMap<IncomingMessage, Principal>();

export function identifyCaller(authenticator: Authenticator): RequestHandler {
  return async (request, _response, next) => {
    callers.set(request, await authenticator.authenticate(bearerOf(request.headers.authorization)));
    next();
  };
}

/** For a route behind `identifyCaller`. */
export function callerOf(request: IncomingMessage): Principal {
  return present(callers.get(request), 'a request whose caller is known');
}
