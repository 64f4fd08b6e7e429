# From the repository's root: docker build -f docker/Dockerfile -t lancegate .
FROM golang:1.26-bookworm AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make install PREFIX=/opt/lancegate

# The program needs the C and C++ libraries of the release that built it.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /opt/lancegate/bin/lancegate /usr/local/bin/
RUN install --directory --owner=10001 --group=10001 /lake /exchange
USER 10001:10001
EXPOSE 5432
ENTRYPOINT ["lancegate"]
# It refuses to start without LANCEGATE_PASSWORD or LANCEGATE_USERS.
CMD ["serve", "/lake", "--listen", "0.0.0.0:5432"]
