import type { EC2ServiceException } from "@aws-sdk/client-ec2";
import { messageOf, UserError } from "../errors";

export class AwsError extends UserError {
  override readonly name = "AwsError";

  constructor(
    /** AWS's error code, such as `InvalidVolume.NotFound`, or Node's, such as `ECONNREFUSED`. */
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

const PROXY_WANTS_CREDENTIALS = 407;

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/Region is missing/, "Pass --region, or set AWS_REGION."],
  [
    /CredentialsProviderError|TokenProviderError/,
    "Pass --profile, set AWS_PROFILE or AWS_ACCESS_KEY_ID, or sign in with `aws sso login`.",
  ],
  [/ExpiredToken|RequestExpired/, "Renew the credentials, and check this machine's clock."],
  [/AuthFailure|InvalidClientTokenId|SignatureDoesNotMatch/, "Check the credentials, and that the region is enabled."],
  [/UnauthorizedOperation|AccessDenied/, "Allow this action for your own role or user."],
  [/RequestLimitExceeded|Throttling/, "AWS throttled every attempt. Try again, or raise AWS_MAX_ATTEMPTS."],
  [
    /ENOTFOUND|EAI_AGAIN|ECONN|ETIMEDOUT|TimeoutError|AbortError/,
    "Check the region's name, the network, HTTPS_PROXY and AWS_ENDPOINT_URL.",
  ],
];

export function explain(error: unknown, action: string): AwsError {
  const { code, name } = error as NodeJS.ErrnoException;
  const cause = code ?? name;
  if ((error as Partial<EC2ServiceException>).$metadata?.httpStatusCode === PROXY_WANTS_CREDENTIALS) {
    const advice = "Put the proxy's user and password in HTTPS_PROXY, as in http://user:password@host:3128.";
    return new AwsError(cause, `${action} failed: the proxy answered ${PROXY_WANTS_CREDENTIALS}. ${advice}`);
  }
  const detail = [cause === "Error" ? "" : cause, messageOf(error).replace(/\.$/, "")].filter(Boolean).join(": ");
  const advice = ADVICE.find(([pattern]) => pattern.test(detail))?.[1] ?? "";
  return new AwsError(cause, `${action} failed: ${detail}. ${advice}`.trimEnd());
}

/** For `.catch()`: turns the errors whose code matches into `undefined`. */
export function ignoring(codes: RegExp): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof AwsError && codes.test(error.code)) return undefined;
    throw error;
  };
}
